// Listening sockets in a sandbox's network, made from outside it.
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <vector>

#include "common/sys/fd.hpp"
#include "common/text/url.hpp"

namespace cordon::inspector {

// One for each numeric address, which the loopback of `pid`'s network namespace is given if it lacks it.
// The sandbox itself can do neither that nor bind a low port.
[[nodiscard]] std::vector<Fd> listen_inside(pid_t pid, const std::vector<Address>& addresses,
                                            int type = SOCK_STREAM);

}  // namespace cordon::inspector
