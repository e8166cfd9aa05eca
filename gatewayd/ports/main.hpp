#pragma once

#include <string>
#include <vector>

namespace cordon::ports {

int inner_main(const std::vector<std::string>& args);
int outer_main(const std::vector<std::string>& args);

}  // namespace cordon::ports
