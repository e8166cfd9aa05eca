// cordon reap
#include "inspector/console.hpp"
#include "inspector/state/reader.hpp"
#include "inspector/tools/commands.hpp"

namespace cordon::inspector {

int reap_command(const Options& options) {
    json::Array cleaned, failed;
    for (const fs::path& run : list_runs(state_folder(options.state))) {
        const std::string id = run.filename();
        const Reaped outcome = reap_run(run);
        if (!recover_apply(run)) failed.emplace_back(id);
        const bool unfolded = !is_live(run) && has_unfolded_audit(run);
        if (outcome == Reaped::nothing_to_do && !unfolded) continue;
        std::optional<std::string> trouble = unfolded ? fold_audit(run) : std::nullopt;
        if (trouble) *trouble += "; its rows are kept in audit.db-wal";
        if (outcome == Reaped::failed) trouble = "a cgroup or container remains; check Docker, and try again";
        (trouble ? failed : cleaned).emplace_back(id);
        if (!options.json) say("run {}: {}", id, trouble.value_or("cleaned up; its audit is kept"));
    }
    if (options.json) say("{}", json::dump(json::Object{{"cleaned", cleaned}, {"failed", failed}}));
    if (!options.json && cleaned.empty() && failed.empty()) say("nothing to reap");
    return failed.empty() ? 0 : info(Ending::cleanup_failed).exit_code;
}

}  // namespace cordon::inspector
