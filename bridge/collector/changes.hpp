// Turns the suspects into a patch, within the limits. What does not fit is left out and named.
#pragma once

#include "bridge/collector/survey.hpp"

namespace cordon::collector {

// Empty if nothing changed and nothing was left out.
[[nodiscard]] std::string make_patch(const Trees& trees, std::vector<Suspect> suspects, Omissions& omissions);

}  // namespace cordon::collector
