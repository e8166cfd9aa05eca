#pragma once

#include "common/protocol/plan.hpp"

namespace cordon::inspector {

// Gives each of policy.params its value from the words of --set and the lines of --set-file, if there is
// one. A Failure never repeats a value.
void set_parameters(Plan& plan, const std::vector<std::string>& settings, const std::string& file);

}  // namespace cordon::inspector
