#include "inspector/workspace/summary.hpp"

#include <fmt/core.h>

namespace cordon::inspector {
namespace {

json::Value describe_kept(const Tally::Kept& kept) {
    constexpr std::array fates{"lost", "denied", "released", "checkpoint"};
    const auto fate = static_cast<std::size_t>(kept.fate);
    return json::Object{{"fate", fates.at(fate < fates.size() ? fate : 0)},
                        {"stored", kept.stored != 0},
                        {"files", kept.files},
                        {"commits", kept.commits},
                        {"ignored", kept.ignored},
                        {"left_out", kept.left_out}};
}

// For work that did not get its last checkpoint. Empty if it did.
std::string what_is_missing(const json::Value& report, std::string_view part, std::string_view name) {
    const json::Value& kept = report[part];
    const std::string_view fate = kept["fate"].string();
    const std::string_view earlier = kept["stored"].is_true() ? ", but an earlier checkpoint is kept" : "";
    if (fate == "denied") {
        return fmt::format("{} not released{}; `cordon audit show {}` says why", name, earlier,
                           report["run"].string());
    }
    if (fate == "released" || (fate == "checkpoint" && kept["stored"].is_true())) return {};
    return fmt::format("{} not saved{}", name, earlier);
}

std::string summarize_changes(const json::Value& report) {
    const std::string_view id = report["run"].string();
    const json::Value& changes = report["changes"];
    if (std::string missing = what_is_missing(report, "changes", "the changed files were"); !missing.empty())
        return missing;
    const std::string next = fmt::format("; see `cordon diff {0}`, then `cordon apply {0}`", id);
    if (changes["fate"].string() == "checkpoint")
        return (report["layers"].string() == "disk" ? "the work is kept"
                                                    : "the work is kept up to its last checkpoint") +
               next;
    const std::int64_t files = changes["files"].integer().value_or(0);
    const std::int64_t commits = changes["commits"].integer().value_or(0);
    std::string line =
        files == 0 ? "no file changed" : fmt::format("{} file{} changed", files, files == 1 ? "" : "s");
    if (commits != 0) line += fmt::format(", {} commit{}", commits, commits == 1 ? "" : "s");
    const std::size_t plain = line.size();
    if (changes["ignored"].integer() != 0) line += fmt::format(", {} ignored", changes["ignored"].digits());
    if (changes["left_out"].integer() != 0)
        line += fmt::format(", {} left out", changes["left_out"].digits());
    if (files != 0 || commits != 0) return line + next;
    return line.size() == plain ? line : fmt::format("{}; `cordon diff {}` names them", line, id);
}

std::string summarize_home(const json::Value& report) {
    if (std::string missing = what_is_missing(report, "home", "HOME was"); !missing.empty()) return missing;
    const std::int64_t left_out = report["home"]["left_out"].integer().value_or(0);
    const std::string gap =
        left_out == 0 ? "" : fmt::format(" without {} files that cannot be copied", left_out);
    return fmt::format("HOME is saved{}; go on with `--resume {}`", gap, report["run"].string());
}

}  // namespace

void report_work(Run& run, const Tally& tally) {
    if (run.config.plan.workspace) run.report.set("changes", describe_kept(tally.changes));
    if (run.config.plan.home) run.report.set("home", describe_kept(tally.home));
}

std::string summarize_work(const Run& run) {
    std::string lines;
    if (run.admitted && run.config.plan.workspace) lines += "cordon: " + summarize_changes(run.report) + "\n";
    if (run.admitted && run.config.plan.home) lines += "cordon: " + summarize_home(run.report) + "\n";
    return lines;
}

}  // namespace cordon::inspector
