// What the report and the run's last lines say of the agent's work.
#pragma once

#include "inspector/admit/launch.hpp"

namespace cordon::inspector {

void report_work(Launch& run, const Tally& tally);

// Each line has its newline. Empty if the run keeps neither a workspace nor HOME.
[[nodiscard]] std::string summarize_work(const Launch& run);

}  // namespace cordon::inspector
