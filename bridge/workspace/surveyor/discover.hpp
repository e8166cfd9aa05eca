// Finds the repositories that the project's files belong to, and judges which of them the agent may be shown.
// A project can come from a stranger, and so can name any other repository on this host.
#pragma once

#include "bridge/workspace/baseline.hpp"
#include "bridge/workspace/surveyor/settings.hpp"

namespace cordon::workspace {

struct Discovered {
    std::vector<Settings> settings;  // One for each of the baseline's repositories.
    Words notices;
};

// Fills in the baseline's repositories and stores. `with_git` are the project's folders that have a ".git".
[[nodiscard]] Discovered discover(const Places& places, const Words& with_git, Baseline& baseline);

}  // namespace cordon::workspace
