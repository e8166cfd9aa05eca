#pragma once

#include <string>
#include <vector>

namespace cordon::fetcher {

int fetcher_main(const std::vector<std::string>& args);

}  // namespace cordon::fetcher
