#pragma once

#include <string>
#include <vector>

#include "common/protocol/ending.hpp"

namespace cordon::gatewayd {

int guard_main(const std::vector<std::string>& args);

// For a guard that cannot start. Returns the exit code.
int report_guard_failure(Ending why, std::string_view message);

}  // namespace cordon::gatewayd
