#include "inspector/workspace/attach.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include <set>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/config/named_files.hpp"
#include "inspector/runtime/bubblewrap/stage.hpp"
#include "inspector/workspace/resume.hpp"
#include "inspector/workspace/roles.hpp"
#include "inspector/workspace/store.hpp"
#include "inspector/workspace/summary.hpp"
#include "inspector/workspace/survey.hpp"

namespace cordon::inspector {
namespace {

using workspace::Part;

bool has_policy(const Plan& plan) {
    return plan.policy_files || !plan.baseline.policy.empty();
}

// Whether it is certain now that no checkpoint would be denied, so that there need be none.
bool nothing_can_deny(const Plan& plan) {
    LabelSet reachable = plan.input_label | plan.resumed_labels;
    for (const SinkPlan* sink : plan.sinks()) reachable |= sink->label;
    const auto admits_all = [reachable](const std::optional<SinkPlan>& sink) {
        return !sink || admits(sink->ceiling, reachable);
    };
    return admits_all(plan.workspace) && admits_all(plan.home) && !has_policy(plan) && !plan.transcript;
}

// Only in memory does the kernel hold a size exactly, which matters more the smaller it is.
bool may_use_disk(const Config& config) {
    return nothing_can_deny(config.plan) &&
           config.workspace.size.value_or(UINT64_MAX) > config.plan.limits.tmp;
}

// Through these an agent could set the terms of its next run, or run code outside its sandbox.
json::Array own_files_in_workspace(const Config& config) {
    std::set<fs::path> paths;
    for (const NamedFile& file : named_files(config)) {
        // Both the name and, if that is a link, the file that it leads to.
        std::error_code unreadable;
        paths.insert(fs::weakly_canonical(file.path.parent_path(), unreadable) / file.path.filename());
        paths.insert(fs::weakly_canonical(file.path, unreadable));
    }
    json::Array inside;
    for (const fs::path& path : paths) {
        if (is_within(path, config.workspace.path))
            inside.emplace_back(printable(path.lexically_relative(config.workspace.path).string()));
    }
    return inside;
}

// The folders above it keep other accounts out. Under root, the roles come in by a mount.
fs::path make_store(Run& run, Plumbing& plumbing) {
    plumbing.guard.give(gatewayd_slot::progress, run.folder.create_released(progress_name));
    fs::path store = store_of(run.folder.path);
    const Ids owner = acting_owner(run.config.workspace.path);
    must(::mkdir(store.c_str(), 0755) == 0 ? ::chmod(store.c_str(), 0755) : -1, "make " + store.string());
    must(::chown(store.c_str(), owner.uid, owner.gid), "hand over " + store.string());
    return store;
}

void make_journal(Run& run, Plumbing& plumbing, Part part, int first_slot) {
    for (const int generation : {0, 1}) {
        const fs::path name = fs::path(workspace::store::name) / workspace::journal_name(part, generation);
        Fd file = run.folder.create_released(name.c_str());
        must(::fchmod(file.get(), 0644), "hand over a journal");
        plumbing.guard.give(first_slot + generation, std::move(file));
    }
}

void prepare_storage(Run& run, Plumbing& plumbing, const Layers& layers) {
    Config& config = run.config;
    Plan& plan = config.plan;
    const bool on_disk = layers.kind == Layers::Kind::disk;
    // A journal starts afresh at twice its layer's size, and one checkpoint can come on top of that.
    if (!on_disk)
        plan.journal_limit = 4 * std::max(size_limit(config, layers.kind), plan.limits.tmp) + (64 << 20);
    if (plan.workspace) {
        if (!on_disk) make_journal(run, plumbing, Part::changes, gatewayd_slot::changes);
        const std::vector<std::string>& exclude = config.workspace.exclude;
        run.report.set("workspace", config.workspace.path.string());
        run.report.set("repository", config.workspace.repository.string());
        run.report.set("exclude", json::Array(exclude.begin(), exclude.end()));
        run.report.set("own_files", own_files_in_workspace(config));
        run.report.set("paths_judged", has_policy(plan));
        run.report.set("inherits_approval", config.resumed.asks);
    }
    if (plan.home && !on_disk) make_journal(run, plumbing, Part::home, gatewayd_slot::home);
    run.report.set("layers", on_disk ? "disk" : "memory");
    if (!config.resumed.run.empty())
        run.report.set("resumed", printable(config.resumed.run.filename().string()));
    if (config.resumed.carry.is_object()) run.report.set("carry", config.resumed.carry);
    Tally unfinished{};
    unfinished.changes.fate = unfinished.home.fate = Tally::Kept::Fate::checkpoint;
    report_work(run, unfinished);
}

// It sees what the agent was given, and no more, under one folder of a mount namespace of its own.
void start_collector(Run& run, Plumbing& plumbing, const fs::path& store, const Layers& layers,
                     const std::vector<Grant>& shown, Ids agent) {
    const Config& config = run.config;
    const bool root = ::geteuid() == 0;
    const fs::path top = stage_folder;
    const fs::path baseline = fs::canonical(store) / workspace::store::baseline;
    Command command{.argv = {sibling("cordon-bridge"), "collect"},
                    .env = child_environment(),
                    .namespaces = CLONE_NEWNS | (root ? 0U : CLONE_NEWUSER)};
    const auto add = [&command](std::string_view key, const std::string& value) {
        command.argv.push_back(fmt::format("{}={}", key, value));
    };
    std::map<std::string, int> mounts;
    if (config.plan.home) mounts["home"] = layers.home_written.get();
    if (config.plan.workspace) {
        mounts["layers"] = layers.written.get();
        if (layers.kind == Layers::Kind::copy) mounts["copy"] = layers.masked.get();
        add("git", find_git());
        for (const char* key : {"baseline", "view"}) add(key, top / key);
    }
    for (const auto& [key, mount] : mounts) add(key, top / key);
    add("scratch", top / "scratch");
    add("uid", std::to_string(run.config.agent_uid));
    add("size", std::to_string(size_limit(config, layers.kind)));
    if (layers.kind != Layers::Kind::disk) add("memory", "1");
    if (has_policy(config.plan)) add("judged", "1");
    if (config.plan.fsync) add("sync", "1");

    command.prepare = [&] {
        if (!root) map_own_ids(agent.uid, agent.gid);
        make_mounts_private();
        ::umask(0);
        Stage stage(agent);
        const auto in_view = [&](const fs::path& path) {
            fs::path place = top / "view" / path.relative_path();
            stage.make_folder(place.parent_path());
            return place;
        };
        stage.make_folder(top / "scratch");
        for (const auto& [key, mount] : mounts) Stage::attach(mount, top / key);
        if (!config.plan.workspace) return;
        stage.bind(baseline, top / "baseline", As::owner);
        Stage::attach(layers.given.get(), in_view(config.workspace.path));
        for (const Grant& grant : shown) stage.view(grant.source, in_view(grant.target), As::owner);
    };
    Pipe link = make_socket_pair();
    command.slots.give(workspace::collector_slot::guard, std::move(link.write));
    plumbing.guard.give(gatewayd_slot::collector, std::move(link.read));
    run.start_helper({.name = "the collector", .command = std::move(command), .has_loop = false});
}

void show_to_agent(Run& run, Plumbing& plumbing, const Layers& layers, const Survey& survey) {
    Config& config = run.config;
    const bool on_disk = layers.kind == Layers::Kind::disk;
    // A folder before what is in it: the project may lie in HOME, or in its repository.
    std::vector<Prepared>& shown = plumbing.agent_mounts;
    if (config.plan.home || config.resumed.home) shown.push_back({layers.home.get(), sandbox_home, on_disk});
    if (!config.plan.workspace) return;
    if (!config.workspace.repository.empty())
        shown.push_back({layers.repository.get(), config.workspace.repository});
    shown.push_back({layers.project.get(), config.workspace.path, on_disk, true});
    shown.push_back({layers.settings.get(), workspace::shown_settings});
    config.agent.env.try_emplace("GIT_CONFIG_SYSTEM",
                                 Variable{std::string(workspace::shown_settings) + "/config"});
    // The project is a mount of its own, and its repository may lie above it.
    config.agent.env.try_emplace("GIT_DISCOVERY_ACROSS_FILESYSTEM", Variable{"1"});
    config.agent.grants.insert(config.agent.grants.end(), survey.shown.begin(), survey.shown.end());
}

}  // namespace

void add_workspace(Run& run, Plumbing& plumbing) {
    Config& config = run.config;
    const Plan& plan = config.plan;
    run.report.set("agent", printable(config.agent_name));
    if (!config.run_name.empty()) run.report.set("name", config.run_name);
    if (plan.workspace && config.workspace.path.empty())
        reject("{}: the workspace has no path; set it, or pass --workspace DIR", config.workspace.origin);
    if (!plan.workspace && !plan.home && !config.resumed.home) return;

    const Ids agent =
        ::geteuid() == 0 ? Ids{run.config.agent_uid, run.config.agent_uid} : Ids{::geteuid(), ::getegid()};
    const fs::path store = make_store(run, plumbing);
    auto layers = std::make_unique<Layers>(config, store, may_use_disk(config), agent, run.waiter);
    Survey survey;
    if (plan.workspace) {
        const bool keeps = admits(plan.workspace->ceiling, plan.input_label | plan.resumed_labels);
        survey = survey_project(config, store, *layers, keeps, run.waiter);
    }
    plumbing.notices.insert(plumbing.notices.end(), survey.notices.begin(), survey.notices.end());
    layers->mount();
    show_to_agent(run, plumbing, *layers, survey);
    prepare_storage(run, plumbing, *layers);
    if (plan.workspace || plan.home) start_collector(run, plumbing, store, *layers, survey.shown, agent);
    plumbing.with_agent.emplace_back([&run, store, agent, kept = std::move(layers)] {
        restore_home(run.config.resumed, store, kept->home, agent, run.waiter);
    });
}

}  // namespace cordon::inspector
