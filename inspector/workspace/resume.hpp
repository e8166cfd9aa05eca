// --resume: a run that starts from an earlier one's HOME and unapplied work.
#pragma once

#include "inspector/config/config.hpp"
#include "inspector/process.hpp"
#include "inspector/runtime/bubblewrap/owner.hpp"

namespace cordon::inspector {

// Takes over the earlier run's labels, loss of trust and `exclude`, and notes what there is to restore.
// Call it when the workspace is settled, and before this run has a folder, which `last` would name.
void resume_from(Config& config, const fs::path& state, const std::string& run);

// For `home.carry`, in a run that resumes none: notes the latest HOME that this agent left in this project,
// and takes over that run's labels and loss of trust. Call it when `resume_from` would be called.
void carry_over(Config& config, const fs::path& state);

// Only once the sandbox is built: bubblewrap would follow a restored link when it makes a mount point.
void restore_home(const Resumed& resumed, const fs::path& store, const Fd& home, Ids agent,
                  const Waiter& waiter);

}  // namespace cordon::inspector
