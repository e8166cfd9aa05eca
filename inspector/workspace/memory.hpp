// `home.carry`: what an agent learns in a project, passed on from run to run.
#pragma once

#include <vector>

#include "inspector/config/config.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {

// The ended runs whose memory no later one has taken over, the last to start first. An agent has one in each
// project, or several where its runs overlapped.
[[nodiscard]] std::vector<fs::path> runs_with_latest_memory(const std::vector<StoredRun>& by_start);

// Notes those runs for this agent and project, and takes over their labels and loss of trust, unless this run
// resumes another. Call it after `resume_from`.
void carry_over(Config& config, const fs::path& state);

}  // namespace cordon::inspector
