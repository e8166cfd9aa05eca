// Gives a run its workspace and a HOME that outlasts the agent, and the collector that takes them out.
#pragma once

#include "inspector/admit/launch.hpp"

namespace cordon::inspector {

void add_collector(Launch& run);

void report_collection(Launch& run, const Tally& tally);

// The summary's lines on the changed files and HOME, each with its newline. Empty if the run keeps neither.
[[nodiscard]] std::string summarize_collection(const Launch& run);

}  // namespace cordon::inspector
