// Every sandbox is shown /usr unasked, and people install applications there together with their secrets.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "inspector/runtime/bubblewrap/stage.hpp"

namespace cordon::inspector {

// Canonical paths. The search runs once in a process, so call this before the cell is forked.
[[nodiscard]] const std::vector<fs::path>& system_secrets();

// For the summary of a run that had a sandbox, and so has searched. Empty if there is nothing to say.
[[nodiscard]] std::string note_on_system_secrets();

// Puts a comment in the place of each, in a sandbox's root folder.
void cover_system_secrets(Stage& stage, const fs::path& root, const std::vector<fs::path>& secrets);

}  // namespace cordon::inspector
