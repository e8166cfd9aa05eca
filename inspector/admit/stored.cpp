#include "inspector/admit/stored.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <ranges>
#include <vector>

#include "common/text/failure.hpp"
#include "inspector/admit/launch.hpp"

namespace cordon::inspector {

Fd open_stored(const fs::path& run, const char* name) {
    const fs::path path = run / released_name / name;
    Fd file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file && errno == ENOENT) return {};
    struct stat about{};
    if (!file || ::fstat(file.get(), &about) != 0)
        reject("cannot read {}: {}; use the account that made the run", path.string(), last_error());
    if (!S_ISREG(about.st_mode) || about.st_size == 0) return {};
    return file;
}

bool has_unapplied_changes(const fs::path& run) {
    std::error_code absent;
    return fs::file_size(run / released_name / changes_name, absent) != 0 && !absent;
}

fs::path find_project_run(const fs::path& state, const std::string& name, fs::path place) {
    if (name != "last") return find_run(state, name);
    std::error_code deleted;
    if (place.empty()) place = fs::current_path(deleted);
    const std::vector<StoredRun> runs = list_runs_by_start(state);
    for (const StoredRun& run : std::views::reverse(runs)) {
        const json::Value report = read_report(run.folder);
        const std::string project(report["workspace"].string());
        if (!project.empty() && (place.string() + "/").starts_with(project + "/")) return run.folder;
    }
    return find_run(state, name);
}

json::Value report_of_ended(const fs::path& run) {
    const std::string id = run.filename();
    if (is_live(run)) reject("run {0} is still live; wait for it, or end it with `cordon stop {0}`", id);
    json::Value report = read_report(run);
    if (!report.is_object())
        reject("cannot read the report of run {}; use the account that made the run", id);
    return report;
}

Applier::Applier(const Fd& stored, int folder, const std::vector<std::string>& arguments) {
    Command command{.argv = {sibling("cordon-bridge"), "apply"}, .env = child_environment()};
    command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
    command.slots.lend(STDOUT_FILENO, objections_.get());
    command.slots.lend(applier_slot::stored, stored.get());
    command.slots.lend(applier_slot::folder, folder);
    process_.emplace(command);
}

collection::Applied Applier::outcome() {
    constexpr auto worst = collection::Applied::half_done;
    const int status = process_->status().value_or(static_cast<int>(worst));
    return status < static_cast<int>(worst) ? static_cast<collection::Applied>(status) : worst;
}

}  // namespace cordon::inspector
