// The trial role, for `cordon try`: puts example calls to a real Guard whose sinks lead nowhere.
// No run uses it.
//
// Holds:          a plan, the policy and the file of examples, which are all the operator's own.
// If compromised: has the operator's powers, since it is not confined.
#pragma once

#include <string>
#include <vector>

namespace cordon::gatewayd {

// Arguments: "trial", the plan's descriptor, the file of examples, "json" or "text".
[[nodiscard]] int trial_main(const std::vector<std::string>& args);

}  // namespace cordon::gatewayd
