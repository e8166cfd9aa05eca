#pragma once

#include <string>
#include <vector>

#include "common/protocol/ending.hpp"

namespace cordon::courier {

// Arguments: "courier", then its number in the run.
int courier_main(const std::vector<std::string>& args);

// For a courier that cannot start. It never returns.
int report_and_wait(Ending why, std::string_view message);

// Until the run is ended. A helper that left by itself would be taken for the cause.
[[noreturn]] void wait_for_kill();

}  // namespace cordon::courier
