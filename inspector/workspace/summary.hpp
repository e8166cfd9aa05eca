// What the report and the run's last lines say of the agent's work.
#pragma once

#include "inspector/admit/run.hpp"

namespace cordon::inspector {

void report_work(Run& run, const Tally& tally);

// Each line has its newline. Empty if the run keeps neither a workspace nor HOME.
[[nodiscard]] std::string summarize_work(const Run& run);

}  // namespace cordon::inspector
