// The files that the baseline keeps from every sandbox.
#pragma once

#include "inspector/baseline/baseline.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

// Hides them in the workspace. Nothing can be hidden in a grant, so one that would show such a file is
// refused.
void apply_exclusions(const Baseline& baseline, Config& config);

}  // namespace cordon::inspector
