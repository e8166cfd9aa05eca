#pragma once

#include <vector>

#include "common/sys/filter.hpp"

namespace cordon::inspector {

// The filter of the agent and the servers, on both runtimes. Any other call fails with ENOSYS,
// which programs take for an older kernel.
[[nodiscard]] std::vector<Rule> sandbox_rules();

}  // namespace cordon::inspector
