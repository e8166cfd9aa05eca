#pragma once

#include "bridge/collector/survey.hpp"

namespace cordon::collector {

// All of HOME as an archive. If it does not fit, the deepest and the largest files are left out.
[[nodiscard]] std::string pack_home(int home, Omissions& omissions);

}  // namespace cordon::collector
