// Shows waiting calls to the operator. The agent wrote them, so they are read in a process of their own.
//
// Holds:          the guards' answers, and stdout.
// If compromised: can draw on that terminal. It cannot approve: its sockets have had their one request.
#pragma once

#include <cstdint>
#include <span>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

struct Viewing {
    bool json = false;
    std::optional<std::int64_t> only_call;
};

// Each socket has been sent a request for its waiting calls. False if they could not be shown.
[[nodiscard]] bool view_waiting(std::span<const Fd> sockets, const Viewing& how);

}  // namespace cordon::inspector
