#include "inspector/workspace/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <ranges>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/config/config.hpp"
#include "inspector/host/environment.hpp"

namespace cordon::inspector {
namespace {

bool is_there(const fs::path& path) {
    std::error_code unreadable;
    return fs::exists(path, unreadable);
}

// Format 1 has no agent in its report, but `cordon start` put one in the name of its configuration.
bool is_by(const json::Value& report, std::string_view agent) {
    const std::string_view config = report["config"].string();
    if (report["agent"].is_string()) return report["agent"].string() == agent;
    return !config.contains("/cordon start ") || config.ends_with(agent);
}

void run_on(std::vector<std::string> words, const std::vector<fs::path>& paths) {
    words[0] = find_program(words[0], default_path);
    words.insert(words.end(), paths.begin(), paths.end());
    Process({.argv = std::move(words)}).wait();
}

}  // namespace

fs::path store_of(const fs::path& run) {
    return run / released_name / workspace::store::name;
}

bool has_baseline(const fs::path& run) {
    return is_there(store_of(run) / workspace::store::baseline / "manifest");
}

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

json::Value read_progress(const fs::path& run) {
    const auto progress =
        json::parse(read_file(AT_FDCWD, run / released_name / progress_name, 1 << 20).value_or(""));
    return progress && (*progress)["format"].integer() == 1 ? *progress : json::Value();
}

std::string count_changes(const json::Value& changes) {
    std::string words;
    for (const std::string_view noun : {"file", "commit"}) {
        const std::int64_t count = changes[std::string(noun) + 's'].integer().value_or(0);
        if (count != 0)
            words += fmt::format("{}{} {}{}", words.empty() ? "" : ", ", count, noun, count == 1 ? "" : "s");
    }
    return words;
}

std::string unapplied_work(const fs::path& run, const json::Value& report) {
    if (!report["workspace"].is_string() || is_there(store_of(run) / workspace::store::settled)) return {};
    std::error_code absent;
    const bool has_patch = fs::file_size(run / released_name / patch_name, absent) != 0 && !absent;
    if (!has_patch && (!has_baseline(run) || !read_progress(run).is_object())) return {};
    const json::Value& changes = report["changes"];
    if (changes["fate"].string() == "released" && changes["left_out"].integer() == 0)
        return count_changes(changes);
    const bool nothing_stored = changes["stored"].is_bool() && !changes["stored"].is_true();
    return nothing_stored && report["exit_code"].is_number() ? "" : "?";
}

fs::path find_project_run(const fs::path& state, const std::string& name, fs::path place,
                          std::string_view agent) {
    if (name != "last") return find_run(state, name);
    std::error_code deleted;
    if (place.empty()) place = fs::current_path(deleted);
    std::vector<StoredRun> runs = list_runs_by_start(state);
    // A run that is still live comes into question only if none has ended.
    std::ranges::stable_sort(runs, {}, [](const StoredRun& run) { return std::pair(!run.live, run.ended); });
    fs::path nearby;
    std::string elsewhere;
    for (const StoredRun& run : std::views::reverse(runs)) {
        const json::Value report = read_report(run.folder);
        if (!report["built"].is_true() || (!agent.empty() && !is_by(report, agent))) continue;
        const fs::path project = report["workspace"].string();
        if (!project.empty() && is_within(place, project)) return run.folder;
        if (nearby.empty() && (project.empty() || is_within(project, place))) nearby = run.folder;
        if (elsewhere.empty())
            elsewhere = fmt::format("{}, in {}", run.folder.filename().string(), project.string());
    }
    if (!nearby.empty()) return nearby;
    if (!elsewhere.empty()) {
        reject(
            "there is no last run in {}; go to the project that you mean, or name a run by its id. The last "
            "elsewhere is {}",
            place.string(), elsewhere);
    }
    if (!agent.empty() && !runs.empty())
        reject("{} has no run in {}; name another agent's run by its id, from `cordon ps`", agent,
               state.string());
    return find_run(state, name);
}

json::Value required_report(const fs::path& run) {
    json::Value report = read_report(run);
    if (!report.is_object())
        reject("cannot read the report of run {}; use the account that made the run",
               run.filename().string());
    return report;
}

json::Value report_of_ended(const fs::path& run) {
    if (is_live(run))
        reject("run {0} is still live; wait for it, or end it with `cordon stop {0}`",
               run.filename().string());
    return required_report(run);
}

bool remove_stored(const std::vector<fs::path>& paths) {
    const auto removed = [](const fs::path& path) {
        std::error_code error;
        fs::remove_all(path, error);
        return !error;
    };
    if (std::ranges::all_of(paths, removed)) return true;
    // Neither follows a link that it meets on its way.
    run_on({"chmod", "-Rf", "u+rwX", "--"}, paths);
    run_on({"rm", "-rf", "--"}, paths);
    return std::ranges::none_of(paths, is_there);
}

}  // namespace cordon::inspector
