#include "inspector/workspace/resume.hpp"

#include <algorithm>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/workspace/roles.hpp"
#include "inspector/workspace/store.hpp"

namespace cordon::inspector {
namespace {

// Whoever hid a file from a conversation does not expect it to appear when that goes on.
void inherit_exclusions(Workspace& workspace, const json::Value& report) {
    std::vector<std::string> earlier;
    for (const json::Value& pattern : report["exclude"].array()) earlier.emplace_back(pattern.string());
    if (!MUTATED(resume_exclude)) keep_excluding(workspace, std::move(earlier));
}

}  // namespace

void inherit_labels(Plan& plan, const json::Value& report, const std::string& id) {
    if (report["labels"].array().empty() || !report["untrusted"].is_bool())
        reject("run {} ended without a record of its labels, so it cannot be resumed; start afresh", id);
    for (const json::Value& name : report["labels"].array()) {
        const auto label = std::ranges::find(plan.labels, name.string(), &Label::name);
        if (label == plan.labels.end()) {
            reject(
                "run {} ended with the label \"{}\", which this configuration lacks; add it to labels.custom",
                id, name.string());
        }
        if (!MUTATED(resume_labels)) plan.resumed_labels |= LabelSet{1} << (label - plan.labels.begin());
    }
    if (report["untrusted"].is_true() && !MUTATED(resume_labels) &&
        std::ranges::count(plan.untrusted_sources, "resume") == 0)
        plan.untrusted_sources.emplace_back("resume");
}

void resume_from(Config& config, const fs::path& state, const std::string& run) {
    if (config.docker)
        reject(R"(--resume: Docker has no workspace and no saved HOME; use runtime = "bubblewrap")");
    Resumed& resumed = config.resumed;
    resumed.run = find_project_run(state, run, config.workspace.path, config.agent_name);
    const json::Value report = report_of_ended(resumed.run);
    const std::string id = resumed.run.filename();
    // The guard keeps this as the run goes, so it is there however the run ended.
    const json::Value progress = read_progress(resumed.run);
    const bool applied = fs::exists(store_of(resumed.run) / workspace::store::settled);
    resumed.changes =
        has_baseline(resumed.run) ? progress.is_object() : open_stored(resumed.run, patch_name) && !applied;
    resumed.home = progress["home"].is_true() || open_stored(resumed.run, home_archive_name);
    resumed.asks =
        resumed.changes && !applied && (progress["asks"].is_true() || report["inherits_approval"].is_true());
    if (fs::exists(store_of(resumed.run) / workspace::store::pending))
        reject("an apply of run {0} was cut short; run `cordon apply {0}` first", id);

    // The agent must not start afresh while the operator believes that it goes on.
    const std::string_view fate = report["home"]["fate"].string();
    if (!resumed.home && (fate == "denied" || (!progress.is_object() && !fate.empty())))
        reject(
            "the HOME of run {0} was not saved; see why with `cordon audit show {0}`, or resume an earlier "
            "run",
            id);
    if (fate.empty() && !report["workspace"].is_string())
        reject("run {} kept nothing to resume from; a run needs [home] or [workspace] for that", id);
    // Also without changes: its HOME holds conversations about that project.
    if (report["workspace"].is_string() && config.workspace.path != report["workspace"].string()) {
        reject("run {} belongs to the project {}; use that workspace, or resume another run", id,
               report["workspace"].string());
    }
    inherit_labels(config.plan, progress.is_object() ? progress : report, id);
    inherit_exclusions(config.workspace, report);
}

void restore_home(const Resumed& resumed, const fs::path& store, const Fd& home, Ids agent,
                  const Waiter& waiter) {
    if (!resumed.home) return;
    OwnersRole role("restore", agent);
    for (const std::string& pattern : resumed.only) role.add("only", pattern);
    role.add_scratch(store);
    role.slots.lend(workspace::restorer_slot::home, home.get());
    if (Fd archive = open_stored(resumed.run, home_archive_name)) {
        role.slots.give(STDIN_FILENO, std::move(archive));
        role.add("archive");
    } else {
        role.add_folder("earlier", store_of(resumed.run), true);
    }
    for (std::size_t i = 0; i < resumed.overlapping.size(); ++i)
        role.add_folder(fmt::format("overlapping{}", i), store_of(resumed.overlapping[i]), true);
    const int status = role.run(&waiter);
    ::rmdir((store / workspace::store::restoring).c_str());  // The restorer can only empty it.
    const std::string id = resumed.run.filename();
    if (status == std::to_underlying(workspace::Outcome::no_room))
        reject("cannot restore the HOME of run {}; raise limits.tmp, or free the state folder's disk", id);
    if (status != 0)
        reject(
            "the saved HOME of run {} is damaged, or from a newer Cordon; {}", id,
            resumed.only.empty() ? "resume another run" : "use `cordon start --fresh`, or home.carry = []");
}

}  // namespace cordon::inspector
