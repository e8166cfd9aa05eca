// cordon prune
#include <algorithm>

#include "inspector/console.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/runs/export.hpp"
#include "inspector/tools/runs/times.hpp"
#include "inspector/workspace/memory.hpp"
#include "inspector/workspace/store.hpp"

namespace cordon::inspector {
namespace {

// Longer than any run takes between making its folder and locking it.
constexpr std::chrono::minutes birth{1};

// Why a run that is old enough must stay; empty if it may go.
std::string_view reason_to_keep(const StoredRun& run, bool has_memory, const Options& options) {
    std::error_code unreadable;
    const bool being_born =
        fs::is_empty(run.folder, unreadable) && run.started > std::chrono::system_clock::now() - birth;
    if (being_born || is_live(run.folder)) return "it is live";
    if (!options.unapplied && !unapplied_work(run.folder, read_report(run.folder)).empty())
        return "its changes were never applied; apply or discard them, or pass --unapplied";
    if (has_memory && !options.memory)
        return "it holds what the agent has learnt in its project, for the next start; pass --memory to give "
               "that up";
    if (has_unsent_rows(run.folder))
        return "its collector lacks rows; run `cordon audit export`, or delete its file `exported` to give "
               "them up";
    return {};
}

// Returns why it could not; empty if it is gone.
std::string remove_run(const fs::path& folder) {
    // The report is the only record of where the run's cgroups and containers are.
    if (reap_run(folder) == Reaped::failed) return "a cgroup or container remains; see `cordon reap`";
    if (!recover_apply(folder)) return "an apply of it was cut short, and cannot be taken back";
    return remove_stored({folder}) ? "" : "some of its files remain; use the account that started it";
}

}  // namespace

int prune_command(const Options& options) {
    const Moment cutoff = read_moment("--older-than", options.older_than);
    json::Array removed, kept, failed;
    const std::vector<StoredRun> runs = list_runs_by_start(state_folder(options.state));
    const std::vector<fs::path> with_memory = runs_with_latest_memory(runs);
    for (const StoredRun& run : runs) {
        if (run.ended >= cutoff) continue;
        const std::string id = run.folder.filename();
        const bool has_memory = std::ranges::count(with_memory, run.folder) != 0;
        if (const std::string_view why = reason_to_keep(run, has_memory, options); !why.empty()) {
            kept.emplace_back(json::Object{{"run", id}, {"why", why}});
            if (!options.json) say("keeping run {}: {}", id, why);
            continue;
        }
        if (!options.json)
            say("{} run {}, started {}", options.dry_run ? "would remove" : "removing", id,
                format_utc(run.started));
        if (const std::string why = options.dry_run ? "" : remove_run(run.folder); !why.empty()) {
            failed.emplace_back(id);
            complain(fmt::format("cannot remove run {}: {}", id, why));
        } else {
            removed.emplace_back(id);
        }
    }
    // The search's index has their rows too. The next search makes it again.
    if (!removed.empty() && !options.dry_run) ::unlink((state_folder(options.state) / ".index").c_str());
    if (options.json) {
        say("{}",
            json::dump(json::Object{
                {"dry_run", options.dry_run}, {"removed", removed}, {"kept", kept}, {"failed", failed}}));
    } else if (removed.empty() && failed.empty()) {
        say("nothing to remove from before {}", format_utc(cutoff));
    }
    return failed.empty() ? 0 : info(Ending::cleanup_failed).exit_code;
}

}  // namespace cordon::inspector
