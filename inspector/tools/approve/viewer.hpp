// Shows waiting calls to the operator. The agent wrote them, so they are read in a process of their own.
//
// Holds:          the guards' answers, and stdout.
// If compromised: can misreport the calls. It cannot approve one, since each socket takes a single request
//                 and has already been sent it.
#pragma once

#include <cstdint>
#include <span>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

struct Viewing {
    bool json = false;
    std::optional<std::int64_t> only_call;
};

// Each socket has been sent a request for its waiting calls. False if nobody saw them, because `only_call` no
// longer waits or stdout's reader has left. Any other trouble is a Failure.
[[nodiscard]] bool view_waiting(std::span<const Fd> sockets, const Viewing& how);

}  // namespace cordon::inspector
