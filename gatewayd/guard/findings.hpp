// What a rehearsal tells `check` and `pin`.
#pragma once

#include "gatewayd/guard/policy.hpp"
#include "gatewayd/guard/sinks/tools.hpp"

namespace cordon::gatewayd {

[[nodiscard]] json::Value describe(const Plan& plan, const Policy& policy, const Tools& tools);

// Writes them to the result's slot as Finding records, with every text made printable.
void hand_over(const json::Value& findings);

}  // namespace cordon::gatewayd
