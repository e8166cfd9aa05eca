// A run's stored work, from outside. The inspector reads none of it, and passes it to a role that is
// confined.
#pragma once

#include "common/protocol/workspace.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {

// In released/, in format 1, where `apply` renamed the patch.
inline constexpr const char* patch_name = "changes.patch";
inline constexpr const char* applied_patch_name = "applied.patch";
inline constexpr const char* home_archive_name = "home.archive";

[[nodiscard]] fs::path store_of(const fs::path& run);
[[nodiscard]] bool has_baseline(const fs::path& run);
// Empty if the run has no such file in released/, or nothing in it.
[[nodiscard]] Fd open_stored(const fs::path& run, const char* name);
// Null for a run that was never admitted, or is of format 1.
[[nodiscard]] json::Value read_progress(const fs::path& run);

// In words, such as "3 files, 1 commit". Empty if nothing is, and "?" if the run did not live to count.
[[nodiscard]] std::string unapplied_work(const fs::path& run, const json::Value& report);
// In the same words, from a report's "changes".
[[nodiscard]] std::string count_changes(const json::Value& changes);

// As find_run, but "last" is the run that ended last, of the project that holds `place`. If that has none, it
// is one whose project lies below `place`, or that has no project. With an `agent`, it is that agent's.
[[nodiscard]] fs::path find_project_run(const fs::path& state, const std::string& name, fs::path place = {},
                                        std::string_view agent = {});

// Rejects a report that cannot be read.
[[nodiscard]] json::Value required_report(const fs::path& run);
// The same, and rejects a run that is live.
[[nodiscard]] json::Value report_of_ended(const fs::path& run);

// Whatever the agent made of the modes and the depth of its folders. False if something remains.
bool remove_stored(const std::vector<fs::path>& paths);

}  // namespace cordon::inspector
