// Holds each way off the host, or onto its disk, to the ceiling that the baseline gives that destination.
#pragma once

#include "inspector/baseline/baseline.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

// Refuses a configuration under which a destination could get more than that.
void check_ceilings(const Baseline& baseline, const Config& config);

// Lowers what a person may release to each sink to what the baseline lets its destinations have.
void limit_releases(const Baseline& baseline, Config& config);

}  // namespace cordon::inspector
