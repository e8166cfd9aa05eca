// cordon diff, apply, undo and discard. The applier, in bridge/workspace/, does the work of the first three.
#include <fcntl.h>
#include <sys/file.h>

#include <csignal>
#include <iostream>

#include "common/files/tree.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/workspace/roles.hpp"
#include "inspector/workspace/store.hpp"

namespace cordon::inspector {
namespace {

namespace store = workspace::store;

struct StoredWork {
    StoredWork(const fs::path& folder);  // NOLINT(google-explicit-constructor)

    // Runs the applier, and gives its exit code.
    [[nodiscard]] int act(const char* verb, const Options& options) const;
    [[nodiscard]] Fd open_project() const;
    [[nodiscard]] Fd open_patch() const;

    fs::path run;
    std::string id;
    json::Value report, progress;
    fs::path project;
};

StoredWork::StoredWork(const fs::path& folder)
    : run(folder), id(run.filename()), report(required_report(run)), progress(read_progress(run)) {
    project = std::as_const(report)["workspace"].string();
    if (!project.is_absolute()) reject("run {} had no workspace; give a run one with --workspace DIR", id);
}

// The path was canonical when the run began. A link in it now leads somewhere else.
Fd StoredWork::open_project() const {
    const Fd root(must(::open("/", O_PATH | O_CLOEXEC), "open /"));
    Fd folder = open_beneath(root.get(), project.relative_path().string(), O_RDONLY | O_DIRECTORY);
    if (!folder) {
        reject("cannot open the project {}: {}; put it back", project.string(),
               errno == ELOOP ? "a part of its path is now a link" : last_error());
    }
    return folder;
}

Fd StoredWork::open_patch() const {
    Fd patch = open_stored(run, patch_name);
    return patch ? std::move(patch) : open_stored(run, applied_patch_name);
}

// As git takes them: from the current folder, if that is in the project.
std::string path_in_project(const fs::path& project, const std::string& given) {
    std::error_code deleted;
    const fs::path here = fs::current_path(deleted);
    const fs::path whole = ((is_within(here, project) ? here : project) / given).lexically_normal();
    const std::string path = whole.lexically_relative(project);
    if (path == ".." || path.starts_with("../"))
        reject("{} is not in the project {}", given, project.string());
    if (path == ".") return {};
    return path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

int StoredWork::act(const char* verb, const Options& options) const {
    const Ids owner = acting_owner(project);
    const fs::path folder = store_of(run);
    // Format 1 had none.
    if (::mkdir(folder.c_str(), 0755) == 0)
        must(::chown(folder.c_str(), owner.uid, owner.gid), "hand over a folder");
    OwnersRole role(verb, owner);
    role.add("git", find_git());
    role.add("run", id);
    role.add("project", project.string());
    role.add("repository", report["repository"].string());
    role.add_folder("store", folder, true);
    role.add("cut", progress.is_object() ? progress["cut_from"].digits() : "0");
    if (Fd patch = has_baseline(run) ? Fd() : open_patch()) {
        role.slots.give(STDIN_FILENO, std::move(patch));
        role.add("patch");
    }
    for (const json::Value& path : report["own_files"].array()) role.add("own", path.string());
    for (const std::string& pattern : options.allowed_paths)
        role.add("allow", pattern.starts_with("./") ? pattern.substr(1) : pattern);
    for (const std::string& path : options.paths) role.add("path", path_in_project(project, path));
    if (!options.branch.empty()) role.add("branch", options.branch);
    const std::map<std::string_view, bool> flags{{"judged", report["paths_judged"].is_true()},
                                                 {"live", is_live(run)},
                                                 {"commits", options.commits},
                                                 {"markers", options.markers},
                                                 {"stat", options.stat},
                                                 {"terminal", ::isatty(STDOUT_FILENO) == 1},
                                                 {"colour", wants_colour(STDOUT_FILENO)}};
    for (const auto& [key, set] : flags) {
        if (set) role.add(key);
    }
    role.slots.lend(STDOUT_FILENO, STDOUT_FILENO);
    role.slots.lend(STDERR_FILENO, STDERR_FILENO);
    // Even after our death, no second applier starts while this one works.
    Fd lock = open_project();
    if (verb != std::string_view("diff") && ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
        complain(fmt::format("cannot lock {}: {}; nothing was changed", project.string(),
                             errno == EWOULDBLOCK ? "another `cordon apply` is at work" : last_error()));
        return 1;
    }
    role.slots.give(workspace::applier_slot::lock, std::move(lock));
    return role.run(nullptr);
}

// False if the run has no work because it did none. Otherwise it has some, or this rejects.
bool has_work(const StoredWork& work) {
    const json::Value& changes = work.report["changes"];
    const std::string_view fate = changes["fate"].string();
    const bool refused = fate == "denied" || fate == "lost";
    if (work.open_patch()) return true;
    if (refused && !changes["stored"].is_true())
        reject("the changed files of run {0} were not released; see why with `cordon audit show {0}`",
               work.id);
    if (!has_baseline(work.run)) {
        if (changes["files"].integer() == 0 && !changes["stored"].is_true() && fate == "released")
            return false;
        reject("the changes of run {} were discarded", work.id);
    }
    if (refused)
        complain(
            fmt::format("the last work of run {} was not released; this is an earlier checkpoint", work.id));
    return work.progress.is_object();
}

// A rule of the policy has asked for a person's word on these changes.
bool is_approved(const StoredWork& work, const Options& options) {
    if (options.yes || (!work.progress["asks"].is_true() && !work.report["inherits_approval"].is_true()))
        return true;
    if (::isatty(STDIN_FILENO) != 1) {
        complain(fmt::format(
            "the policy wants a person to approve these changes; read `cordon diff {}`, then apply "
            "them on a terminal, or with --yes",
            work.id));
        return false;
    }
    Options summary = options;
    summary.stat = true;
    summary.commits = false;
    if (work.act("diff", summary) != 0) return false;
    write_all(STDERR_FILENO,
              "cordon: the policy wants a person to approve these changes. Apply them? [y/N] ");
    std::string answer;
    return std::getline(std::cin, answer) && (answer == "y" || answer == "yes");
}

int change_project(const char* verb, const StoredWork& work, const Options& options) {
    // Ctrl-C must not fall between the change and its record.
    sigset_t stops{};
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&stops, number);
    ::sigprocmask(SIG_BLOCK, &stops, nullptr);
    const int status = work.act(verb, options);
    if (status == std::to_underlying(workspace::Outcome::no_room))
        complain("free some space on the disks of the project and of the state folder");
    if (status <= std::to_underlying(workspace::Outcome::no_room)) return status == 0 ? 0 : 1;
    complain("the process that applies was killed");
    if (work.act("recover", options) != 0)
        complain(
            fmt::format("the project may be partly changed; `cordon apply {}` puts that right", work.id));
    return 1;
}

StoredWork chosen_work(const Options& options) {
    return find_project_run(state_folder(options.state), options.run);
}

}  // namespace

int diff_command(const Options& options) {
    const StoredWork work = chosen_work(options);
    return !has_work(work) || work.act("diff", options) == 0 ? 0 : 1;
}

int apply_command(const Options& options) {
    const StoredWork work = chosen_work(options);
    if (!options.paths.empty() && options.commits)
        reject("--commits takes whole commits; name no PATH with it");
    if (!has_work(work) || open_stored(work.run, applied_patch_name)) {
        say("run {} in {} {}", work.id, work.project.string(),
            work.open_patch() ? "is already applied" : "changed no file");
        return 0;
    }
    return is_approved(work, options) ? change_project("apply", work, options) : 1;
}

int undo_command(const Options& options) {
    const StoredWork work = chosen_work(options);
    if (has_work(work)) return change_project("undo", work, options);
    complain(fmt::format("nothing of run {} is applied", work.id));
    return 1;
}

bool recover_apply(const fs::path& run) {
    std::error_code absent;
    return !fs::exists(store_of(run) / store::pending, absent) || StoredWork(run).act("recover", {}) == 0;
}

int discard_command(const Options& options) {
    const StoredWork work = chosen_work(options);
    std::ignore = report_of_ended(work.run);
    if (!recover_apply(work.run)) return 1;
    const fs::path folder = store_of(work.run);
    const bool unapplied = !unapplied_work(work.run, work.report).empty();
    const bool applied = fs::exists(folder / store::settled) || open_stored(work.run, applied_patch_name);
    // The baseline first: without it, nothing else is taken for work.
    std::vector<fs::path> stored{work.run / released_name / patch_name,
                                 work.run / released_name / applied_patch_name};
    for (const char* name :
         {store::baseline, store::project, store::repository, store::overlay, store::applied, store::scratch})
        stored.push_back(folder / name);
    for (const int generation : {0, 1})
        stored.push_back(folder / workspace::journal_name(workspace::Part::changes, generation));
    if (!remove_stored(stored))
        reject("cannot remove all of {}; use the account that made the run", folder.string());
    if (applied) {
        say("deleted the stored changes of run {}; {} keeps what was applied", work.id,
            work.project.string());
    } else if (unapplied) {
        say("discarded the changes of run {} to {}", work.id, work.project.string());
    } else {
        say("run {} in {} has no changes to discard", work.id, work.project.string());
    }
    return 0;
}

}  // namespace cordon::inspector
