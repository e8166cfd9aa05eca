#include "inspector/admit/resume.hpp"

#include <algorithm>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/stored.hpp"

namespace cordon::inspector {
namespace {

using collection::Applied;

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
    if (report["untrusted"].is_true() && !MUTATED(resume_labels))
        plan.untrusted_sources.emplace_back("resume");
}

// Whoever hid a file from a conversation does not expect it to appear when that goes on.
void inherit_exclusions(Workspace& workspace, const json::Value& report) {
    std::vector<std::string> earlier;
    for (const json::Value& pattern : report["exclude"].array()) earlier.emplace_back(pattern.string());
    if (!MUTATED(resume_exclude)) keep_excluding(workspace, std::move(earlier));
}

Applied restore_one(const fs::path& run, const char* name, const Fd& folder,
                    const std::vector<std::string>& arguments, const Waiter& waiter) {
    const Fd stored = open_stored(run, name);
    if (!stored) return Applied::damaged;
    Applier applier(stored, folder.get(), arguments);
    waiter.await(applier.pidfd());
    return applier.outcome();
}

}  // namespace

void resume_from(Config& config, const fs::path& state, const std::string& run) {
    if (config.docker)
        reject(R"(--resume: Docker has no workspace and no saved HOME; use runtime = "bubblewrap")");
    Resumed& resumed = config.resumed;
    resumed.run = find_project_run(state, run, config.workspace.path);
    const json::Value report = report_of_ended(resumed.run);
    const std::string id = resumed.run.filename();
    resumed.changes = static_cast<bool>(open_stored(resumed.run, changes_name));
    resumed.home = static_cast<bool>(open_stored(resumed.run, home_name));

    // The agent must not start afresh while the operator believes that it goes on.
    if (report["home"].is_object() && !resumed.home)
        reject(
            "the HOME of run {0} was not saved; see why with `cordon audit show {0}`, or resume an earlier "
            "run",
            id);
    if (!resumed.home && !report["workspace"].is_string())
        reject("run {} kept nothing to resume from; a run needs [home] or [workspace] for that", id);
    // Also without changes: its HOME holds conversations about that project.
    if (report["workspace"].is_string() && config.workspace.path != report["workspace"].string()) {
        reject("run {} belongs to the project {}; use that workspace, or resume another run", id,
               report["workspace"].string());
    }
    inherit_labels(config.plan, report, id);
    inherit_exclusions(config.workspace, report);
}

// The names of the files are payload, so only `cordon apply` gives them.
void restore(const Resumed& resumed, const PrivateMounts& mounts, const Waiter& waiter) {
    const std::string id = resumed.run.filename();
    if (resumed.home) {
        const Applied outcome = restore_one(resumed.run, home_name, mounts.home.writable, {"home"}, waiter);
        if (outcome == Applied::damaged)
            reject("the saved HOME of run {} is damaged, or from a newer Cordon; resume another run", id);
        if (outcome != Applied::all) reject("cannot restore the HOME of run {}; raise limits.tmp", id);
    }
    if (!resumed.changes) return;
    const Applied outcome =
        restore_one(resumed.run, changes_name, mounts.project.writable, {"changes", "allow=*"}, waiter);
    if (outcome == Applied::conflict) {
        reject(
            "files that run {0} changed have changed on the host too; `cordon apply {0}` names them, and "
            "`cordon discard {0}` lets you resume without its changes",
            id);
    }
    if (outcome == Applied::damaged)
        reject("the changes of run {0} are damaged, or from a newer Cordon; `cordon discard {0}` drops them",
               id);
    if (outcome != Applied::all) reject("cannot restore the changes of run {}; raise workspace.size", id);
}

}  // namespace cordon::inspector
