// A run's stored changes and HOME. The inspector passes them on by descriptor, to a process that is confined.
#pragma once

#include "common/protocol/collection.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {

// In released/. Each is empty until the guard has released something into it.
inline constexpr const char* changes_name = "changes.patch";
inline constexpr const char* home_name = "home.archive";
// What `cordon apply` renames the first to.
inline constexpr const char* applied_name = "applied.patch";

// Empty if the run has no such file, or nothing in it.
[[nodiscard]] Fd open_stored(const fs::path& run, const char* name);
[[nodiscard]] bool has_unapplied_changes(const fs::path& run);

// As find_run, but "last" prefers the newest run whose workspace holds `place`, by default the current
// folder.
[[nodiscard]] fs::path find_project_run(const fs::path& state, const std::string& name, fs::path place = {});

// Rejects a run that is live, or whose report cannot be read.
[[nodiscard]] json::Value report_of_ended(const fs::path& run);

// `cordon-bridge apply`, at work on one stored file and one folder.
class Applier {
public:
    Applier(const Fd& stored, int folder, const std::vector<std::string>& arguments);

    [[nodiscard]] int pidfd() const { return process_->pidfd(); }
    // These two, once it has ended.
    [[nodiscard]] collection::Applied outcome();
    [[nodiscard]] std::string objections() const { return content_of(objections_); }

private:
    Fd objections_ = make_memory_file();
    std::optional<Process> process_;
};

}  // namespace cordon::inspector
