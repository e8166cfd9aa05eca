// --resume: a run that starts from an earlier one's HOME and unapplied work.
#pragma once

#include "inspector/config/config.hpp"
#include "inspector/process.hpp"
#include "inspector/runtime/bubblewrap/owner.hpp"

namespace cordon::inspector {

// Takes over the earlier run's labels, loss of trust and `exclude`, and notes what there is to restore.
// Call it when the workspace is settled, and before this run has a folder, which `last` would name.
void resume_from(Config& config, const fs::path& state, const std::string& run);

// Adds the labels and the loss of trust in the report, or the progress, of the run `id`.
void inherit_labels(Plan& plan, const json::Value& report, const std::string& id);

// Only once the sandbox is built: bubblewrap would follow a restored link when it makes a mount point.
void restore_home(const Resumed& resumed, const fs::path& store, const Fd& home, Ids agent,
                  const Waiter& waiter);

}  // namespace cordon::inspector
