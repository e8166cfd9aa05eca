// The state folder, and the run folders in it.
#pragma once

#include <sys/un.h>

#include "common/json/json.hpp"
#include "inspector/config/table.hpp"
#include "inspector/process.hpp"
#include "inspector/state/moment.hpp"

namespace cordon::inspector {

// In the state folder.
inline constexpr const char* logins_name = "logins";
// In a run folder.
inline constexpr const char* control_name = "control.sock";
inline constexpr const char* released_name = "released";
// In released/, for a run that keeps work. The guard rewrites it every second.
inline constexpr const char* progress_name = "progress";

// --state-dir if given; else CORDON_STATE_DIR; else /var/lib/cordon for root, and XDG's for others.
[[nodiscard]] fs::path state_folder(const std::string& given);

// A new run's folder. The lock on it is what says that the run is live.
struct RunFolder {
    explicit RunFolder(const fs::path& state);

    // Listening. Until the inspector removes it, it also marks the run as not cleaned up.
    [[nodiscard]] Fd make_control_socket() const;
    // A new file in released/, the only place where payload is stored.
    [[nodiscard]] Fd create_released(const char* name) const;

    std::string id;
    fs::path path;
    Fd handle, report;
};

// Reaches control.sock however long the folder's path is.
[[nodiscard]] sockaddr_un control_address(int folder);

// For --name. Rejects one that could be taken for anything else that names a run.
[[nodiscard]] std::string checked_run_name(const std::string& name);

// From an id, a unique prefix, a run folder, a name or "last". Of several runs with a name it is the newest.
// "last" is the newest live run, or else the one that ended last.
[[nodiscard]] fs::path find_run(const fs::path& state, const std::string& name);
[[nodiscard]] std::vector<fs::path> list_runs(const fs::path& state, std::size_t at_most = -1);

struct StoredRun {
    fs::path folder;
    Moment started, ended;  // For a run that was killed, as far as its folder shows.
    bool live = false;
};
// The oldest first.
[[nodiscard]] std::vector<StoredRun> list_runs_by_start(const fs::path& state);
// 1970 if there is no such file.
[[nodiscard]] Moment changed_at(const fs::path& path);

[[nodiscard]] bool is_live(const fs::path& run);
// Null if it cannot be read.
[[nodiscard]] json::Value read_report(const fs::path& run);
// In place and padded, so that the blocks of the first write are there for the last, on a full disk too.
bool write_report(int file, const json::Value& report);

enum class Reaped : std::uint8_t { nothing_to_do, cleaned, failed };
// Removes what a dead run left, and keeps its audit.
[[nodiscard]] Reaped reap_run(const fs::path& run);

}  // namespace cordon::inspector
