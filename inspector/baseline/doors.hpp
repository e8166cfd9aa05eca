// Side doors: the keys of a configuration that weaken a run without naming a destination.
// Under a baseline each is shut, unless the baseline's `allow` names it.
#pragma once

#include <string>
#include <vector>

#include "inspector/baseline/baseline.hpp"

namespace cordon::inspector {

[[nodiscard]] std::vector<std::string> read_open_doors(const Table& baseline);

// Refuses a configuration that uses a door that is shut.
void check_doors(const Baseline& baseline, const Table& configuration);

}  // namespace cordon::inspector
