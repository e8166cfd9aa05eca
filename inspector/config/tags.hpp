// --tag KEY=VALUE: the operator's own words for finding a run again. They are stored in clear.
#pragma once

#include <string>
#include <vector>

#include "common/protocol/plan.hpp"

namespace cordon::inspector {

[[nodiscard]] std::vector<Parameter> read_tags(const std::vector<std::string>& words);

}  // namespace cordon::inspector
