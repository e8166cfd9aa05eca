// What an approver is shown of the calls that wait.
#pragma once

#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

// Its `arguments` is the frozen request itself, never a summary of it.
[[nodiscard]] json::Value describe_call(const Guard& guard, const Call& call);

// A list of those, oldest first.
[[nodiscard]] json::Value describe_waiting(const Guard& guard);

// Only their numbers, for a reader that must not meet payload.
[[nodiscard]] json::Value number_waiting(const Guard& guard);

}  // namespace cordon::gatewayd
