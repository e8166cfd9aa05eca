// The trial role, for `cordon try`: puts example calls to a real Guard whose sinks lead nowhere.
// It reads only the operator's own files, and no run uses it.
#pragma once

#include <string>
#include <vector>

namespace cordon::gatewayd {

// Arguments: "trial", the plan's descriptor, the file of examples, "json" or "text".
[[nodiscard]] int trial_main(const std::vector<std::string>& args);

}  // namespace cordon::gatewayd
