// Any account can connect to the loopback, so the kernel is asked whose socket the other end is.
#pragma once

#include <sys/types.h>

#include <optional>

#include "common/sys/fd.hpp"

namespace cordon::ports {

// Empty if the kernel has no such service.
[[nodiscard]] Fd open_socket_table();

// Nothing unless the other end of `connection` is open, and on this host.
[[nodiscard]] std::optional<uid_t> owner_of_peer(int table, int connection);

// Whether the kernel answers for TCP, which may be a module that it lacks.
[[nodiscard]] bool knows_owners(int table, int listener);

}  // namespace cordon::ports
