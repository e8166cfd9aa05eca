#pragma once

#include <string>
#include <vector>

namespace cordon::screen {

int screen_main(const std::vector<std::string>& args);

}  // namespace cordon::screen
