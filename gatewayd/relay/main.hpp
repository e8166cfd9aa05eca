#pragma once

#include <string>
#include <vector>

namespace cordon::relay {

// Arguments: "relay", then the number of destinations.
int relay_main(const std::vector<std::string>& args);

}  // namespace cordon::relay
