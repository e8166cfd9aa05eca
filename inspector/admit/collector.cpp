#include "inspector/admit/collector.hpp"

#include <set>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/admit/resume.hpp"
#include "inspector/admit/stored.hpp"

namespace cordon::inspector {
namespace {

// Through these an agent could set the terms of its next run, or run code outside its sandbox.
json::Array own_files_in_workspace(const Config& config) {
    std::vector<fs::path> files{config.file};
    for (const std::string& file : config.plan.policy_files.value_or(std::vector<std::string>()))
        files.emplace_back(file);
    for (const Endpoint* endpoint : config.plan.endpoints()) files.emplace_back(endpoint->ca_file);
    for (const StdioServer& server : config.stdio_servers) files.push_back(server.measure);

    json::Array inside;
    for (const fs::path& file : files) {
        if (file.empty()) continue;
        // Both the name and, if that is a link, the file that it leads to.
        std::error_code unreadable;
        const fs::path name = fs::weakly_canonical(file.parent_path(), unreadable) / file.filename();
        for (const fs::path& path : std::set{name, fs::weakly_canonical(file, unreadable)}) {
            if (is_within(path, config.workspace.path))
                inside.emplace_back(printable(path.lexically_relative(config.workspace.path).string()));
        }
    }
    return inside;
}

void start_collector(Launch& run, PrivateMounts& mounts) {
    const Workspace& workspace = run.config.workspace;
    const std::string worktree = workspace.worktree == workspace.repository
                                     ? ""
                                     : workspace.worktree.lexically_relative(workspace.repository);
    Command command{.argv = {sibling("cordon-bridge"), "collect", std::to_string(run.agent_uid), worktree},
                    .env = child_environment()};
    command.argv.insert(command.argv.end(), workspace.exclude.begin(), workspace.exclude.end());
    Pipe link = make_socket_pair();
    command.slots.give(collector_slot::guard, std::move(link.write));
    command.slots.give(collector_slot::manifest, std::move(mounts.manifest));
    command.slots.give(collector_slot::project, std::move(mounts.project.before));
    command.slots.give(collector_slot::workspace, std::move(mounts.project.after));
    command.slots.give(collector_slot::upper, std::move(mounts.project.upper));
    command.slots.give(collector_slot::repository, std::move(mounts.repository.before));
    command.slots.give(collector_slot::home,
                       run.config.plan.home ? std::move(mounts.home.after) : open_null());
    run.plumbing.guard.give(gatewayd_slot::collector, std::move(link.read));
    run.start_helper({.name = "the collector", .command = std::move(command), .has_loop = false});
}

json::Value describe_kept(const Tally::Kept& kept) {
    const char* fate = "lost";
    if (kept.fate == Tally::Kept::Fate::denied) fate = "denied";
    if (kept.fate == Tally::Kept::Fate::released) fate = "released";
    return json::Object{
        {"fate", fate}, {"files", kept.files}, {"ignored", kept.ignored}, {"left_out", kept.left_out}};
}

void prepare_storage(Launch& run) {
    const Config& config = run.config;
    if (config.plan.workspace) {
        run.plumbing.guard.give(gatewayd_slot::changes, run.folder.create_released(changes_name));
        run.report.set("workspace", config.workspace.path.string());
        const std::vector<std::string>& exclude = config.workspace.exclude;
        run.report.set("exclude", json::Array(exclude.begin(), exclude.end()));
        run.report.set("changes", describe_kept({}));
        run.report.set("own_files", own_files_in_workspace(config));
    }
    if (config.plan.home) {
        run.plumbing.guard.give(gatewayd_slot::home, run.folder.create_released(home_name));
        run.report.set("home", describe_kept({}));
    }
    if (!config.resumed.run.empty())
        run.report.set("resumed", printable(config.resumed.run.filename().string()));
}

std::string count_of_files(const json::Value& number) {
    return fmt::format("{} file{}", number.digits(), number.integer() == 1 ? "" : "s");
}

std::string summarize_changes(const json::Value& report) {
    const std::string_view id = report["run"].string();
    const json::Value& changes = report["changes"];
    const std::string_view fate = changes["fate"].string();
    if (fate == "denied")
        return fmt::format("the changed files were not released; `cordon audit show {}` says why", id);
    if (fate != "released") return "the changed files could not be saved";
    const bool changed = changes["files"].integer() != 0;
    const bool incomplete = changes["left_out"].integer() != 0;
    std::string line = changed ? count_of_files(changes["files"]) + " changed" : "no file changed";
    if (changes["ignored"].integer() != 0) line += fmt::format(", {} ignored", changes["ignored"].digits());
    if (incomplete) line += fmt::format(", {} left out", changes["left_out"].digits());
    if (changed || incomplete) line += fmt::format("; see `cordon diff {}`", id);
    if (changed) line += fmt::format(", then `cordon apply {}`", id);
    return line;
}

std::string summarize_home(const json::Value& report) {
    const std::string_view id = report["run"].string();
    const std::string_view fate = report["home"]["fate"].string();
    if (fate == "denied") return fmt::format("HOME was not released; `cordon audit show {}` says why", id);
    if (fate != "released") return "HOME could not be saved";
    const json::Value& left_out = report["home"]["left_out"];
    const std::string gap =
        left_out.integer() != 0 ? " without " + count_of_files(left_out) + " too large or unreadable" : "";
    return fmt::format("HOME is saved{}; go on with `--resume {}`", gap, id);
}

}  // namespace

void add_collector(Launch& run) {
    Config& config = run.config;
    if (config.plan.workspace && config.workspace.path.empty()) {
        if (!config.plan.rehearsal)
            reject("{}: the workspace has no path; set it, or pass --workspace DIR", config.workspace.origin);
        config.plan.workspace.reset();
    }
    const bool with_home = config.plan.home || config.resumed.home;
    if (!config.plan.workspace && !with_home) return;

    const Ids agent = ::geteuid() == 0 ? Ids{run.agent_uid, run.agent_uid} : Ids{::geteuid(), ::getegid()};
    PrivateMounts mounts(config, with_home, agent, run.waiter);
    // A folder before what is in it: the project may lie in HOME, or in its repository.
    std::vector<Prepared>& shown = run.plumbing.agent_mounts;
    if (with_home) shown.push_back({mounts.home.writable.get(), sandbox_home});
    if (!config.workspace.repository.empty())
        shown.push_back({mounts.repository.writable.get(), config.workspace.repository});
    if (config.plan.workspace) shown.push_back({mounts.project.writable.get(), config.workspace.path});

    if (!config.plan.rehearsal) prepare_storage(run);
    if (config.plan.workspace || config.plan.home) start_collector(run, mounts);
    run.plumbing.with_agent.emplace_back(
        [&run, kept = std::move(mounts)] { restore(run.config.resumed, kept, run.waiter); });
}

void report_collection(Launch& run, const Tally& tally) {
    if (run.config.plan.workspace) run.report.set("changes", describe_kept(tally.changes));
    if (run.config.plan.home) run.report.set("home", describe_kept(tally.home));
}

std::string summarize_collection(const Launch& run) {
    std::string lines;
    if (run.admitted && run.config.plan.workspace) lines += "cordon: " + summarize_changes(run.report) + "\n";
    if (run.admitted && run.config.plan.home) lines += "cordon: " + summarize_home(run.report) + "\n";
    return lines;
}

}  // namespace cordon::inspector
