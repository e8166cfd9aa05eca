// The keys of a configuration that weaken a run without naming a destination.
// Under a baseline each is forbidden, unless the baseline's `allow` names it.
#pragma once

#include <string>
#include <vector>

#include "inspector/baseline/baseline.hpp"

namespace cordon::inspector {

[[nodiscard]] std::vector<std::string> read_allowed_keys(const Table& baseline);

// Refuses a configuration that uses one that is not allowed.
void check_weakening_keys(const Baseline& baseline, const Table& configuration);

}  // namespace cordon::inspector
