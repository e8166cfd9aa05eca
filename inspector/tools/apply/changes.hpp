// What `diff`, `apply` and `discard` share.
#pragma once

#include "inspector/state/folder.hpp"

namespace cordon::inspector {

// Rejects a run that is live, or had no workspace.
[[nodiscard]] json::Value report_with_workspace(const fs::path& run);

// Applied or not. Empty if the run changed nothing; rejects one whose changes are not to be had.
[[nodiscard]] Fd open_changes(const fs::path& run, const json::Value& report);

}  // namespace cordon::inspector
