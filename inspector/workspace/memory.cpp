// A run that has `home.carry` has a member "carry" in its report. That lists, as "beside", the runs that were
// live at its start, since it took over from all but those. A resumed run has no list.
#include "inspector/workspace/memory.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/console.hpp"
#include "inspector/workspace/resume.hpp"
#include "inspector/workspace/store.hpp"

namespace cordon::inspector {
namespace {

// The run that last took over all that one agent had learnt in one project.
struct Heir {
    Moment started;
    json::Array beside;

    // A run that was killed can seem to have ended earlier than it did, so the time alone is not enough.
    [[nodiscard]] bool took_over(const StoredRun& run) const {
        const std::string id = run.folder.filename();
        return run.ended <= started && std::ranges::count(beside, id, &json::Value::string) == 0;
    }
};

void inherit_with_memory(Plan& plan, const fs::path& run) {
    const json::Value progress = read_progress(run);
    const LabelSet before = plan.input_label | plan.resumed_labels;
    try {
        inherit_labels(plan, progress, run.filename());
    } catch (const Failure& failure) {
        reject("{}, or leave what it learnt behind with `cordon start --fresh` or home.carry = []",
               failure.message);
    }
    if ((plan.resumed_labels & ~before) == 0) return;
    complain(fmt::format(
        "what the agent learnt in run {} comes with its labels, {}; `cordon start --fresh` leaves it behind",
        run.filename().string(), json::dump(progress["labels"])));
}

}  // namespace

std::vector<fs::path> runs_with_latest_memory(const std::vector<StoredRun>& by_start) {
    std::map<std::pair<std::string, std::string>, Heir> heirs;  // By agent and project.
    std::set<std::string> resumed;
    std::vector<fs::path> latest;
    for (const StoredRun& run : std::views::reverse(by_start)) {
        const json::Value report = run.live ? json::Value() : read_report(run.folder);
        if (!report["carry"].is_object() || !read_progress(run.folder)["home"].is_true()) continue;
        const std::pair<std::string, std::string> owner(report["agent"].string(),
                                                        report["workspace"].string());
        const auto heir = heirs.find(owner);
        const bool inherited = heir != heirs.end() && heir->second.took_over(run);
        if (!inherited && !resumed.contains(run.folder.filename())) latest.push_back(run.folder);
        resumed.emplace(report["resumed"].string());
        if (const json::Value& beside = report["carry"]["beside"]; beside.is_array())
            heirs.try_emplace(owner, Heir{run.started, beside.array()});
    }
    return latest;
}

void carry_over(Config& config, const fs::path& state) {
    const Table home = config.document.value().table("home");
    if (!home.has("carry") || config.workspace.path.empty()) return;
    Resumed& resumed = config.resumed;
    resumed.carry = json::Object{};
    if (!resumed.run.empty()) return;

    const std::vector<StoredRun> runs = list_runs_by_start(state);
    json::Array live;
    for (const StoredRun& run : runs) {
        if (run.live) live.emplace_back(run.folder.filename().string());
    }
    resumed.carry.set("beside", std::move(live));
    resumed.only = home.texts("carry");
    if (resumed.only.empty()) return;
    for (const fs::path& run : runs_with_latest_memory(runs)) {
        const json::Value report = read_report(run);
        if (report["agent"].string() != printable(config.agent_name) ||
            report["workspace"].string() != config.workspace.path.string())
            continue;
        inherit_with_memory(config.plan, run);
        if (std::exchange(resumed.home, true)) {
            resumed.overlapping.push_back(run);
        } else {
            resumed.run = run;
        }
    }
}

}  // namespace cordon::inspector
