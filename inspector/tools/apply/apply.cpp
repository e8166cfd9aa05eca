// cordon apply, cordon discard
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

#include <csignal>

#include "common/files/tree.hpp"
#include "inspector/admit/stored.hpp"
#include "inspector/commands/commands.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/apply/changes.hpp"

namespace cordon::inspector {
namespace {

using collection::Applied;

// The path was canonical when the run began. A link in it now leads somewhere else.
Fd open_project(std::string_view path) {
    const Fd root(must(::open("/", O_PATH | O_CLOEXEC), "open /"));
    Fd project = open_beneath(root.get(), path.substr(1), O_RDONLY | O_DIRECTORY);
    if (!project) {
        reject(
            "cannot open the project {}: {}; put it back, or give the output of `cordon diff` to `git apply`",
            path, errno == ELOOP ? "a part of its path is now a link" : last_error());
    }
    return project;
}

// Ctrl-C must not fall between the change and its record.
void hold_signals() {
    sigset_t stops{};
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&stops, number);
    ::sigprocmask(SIG_BLOCK, &stops, nullptr);
}

struct Attempt {
    Applied outcome;
    std::string objections;
};

Attempt attempt(const Fd& stored, const Fd& project, const std::vector<std::string>& arguments) {
    must(::lseek(stored.get(), 0, SEEK_SET), "rewind the stored changes");
    Applier applier(stored, project.get(), arguments);
    pollfd ended{applier.pidfd(), POLLIN};
    while (::poll(&ended, 1, -1) != 1) {
    }
    return {applier.outcome(), applier.objections()};
}

std::string advice_for(Applied outcome, const std::string& id) {
    switch (outcome) {
        case Applied::conflict:
            return fmt::format(
                "nothing was applied; merge by hand from `cordon diff {0}`, or read it and take the rest "
                "with "
                "`cordon diff {0} | git apply --exclude=FILE`",
                id);
        case Applied::needs_allow:
            return fmt::format(
                "nothing was applied; read them in `cordon diff {0}`, then run `cordon apply {0} --allow "
                "PATTERN`",
                id);
        case Applied::damaged:
            return "nothing was applied; the stored changes are damaged, or from a newer Cordon";
        case Applied::failed: return "nothing was applied";
        default:
            return fmt::format(
                "the project may be partly changed; `cordon apply {}` goes on from there, and the files that "
                "were replaced are in its .cordon-apply folder",
                id);
    }
}

}  // namespace

int apply_command(const Options& options) {
    const fs::path run = find_project_run(state_folder(options.state), options.run);
    const json::Value report = report_with_workspace(run);
    const std::string id = run.filename();
    const Fd stored = open_changes(run, report);
    if (!stored || !has_unapplied_changes(run)) {
        say("run {} in {} {}", id, report["workspace"].string(),
            stored ? "is already applied" : "changed no file");
        return 0;
    }
    std::vector<std::string> arguments{"changes"};
    for (const json::Value& path : report["own_files"].array())
        arguments.push_back("own=" + std::string(path.string()));
    for (const std::string& pattern : options.allowed_paths)
        arguments.push_back("allow=" + (pattern.starts_with("./") ? pattern.substr(1) : pattern));
    const Fd project = open_project(report["workspace"].string());
    // The applier shares this lock, so it lasts for as long as either of us does.
    if (::flock(project.get(), LOCK_EX | LOCK_NB) != 0) {
        complain(fmt::format("cannot lock {}: {}; nothing was applied", report["workspace"].string(),
                             errno == EWOULDBLOCK ? "another `cordon apply` is at work" : last_error()));
        return 1;
    }

    hold_signals();
    Attempt last = attempt(stored, project, arguments);
    // A second applier finishes the work of one that was killed.
    if (last.outcome == Applied::half_done) last = attempt(stored, project, arguments);
    if (last.outcome != Applied::all) {
        for (const std::string_view line : split_at(last.objections, '\n')) complain(visible(line));
        complain(fmt::format("in {}, {}", report["workspace"].string(), advice_for(last.outcome, id)));
        return 1;
    }
    fs::rename(run / released_name / changes_name, run / released_name / applied_name);
    say("applied the changes of run {} to {} file{} in {}", id, report["changes"]["files"].digits(),
        report["changes"]["files"].integer() == 1 ? "" : "s", report["workspace"].string());
    if (report["changes"]["left_out"].integer().value_or(0) != 0)
        complain(fmt::format("{} more were left out; `cordon diff {}` names them",
                             report["changes"]["left_out"].digits(), id));
    return 0;
}

int discard_command(const Options& options) {
    const fs::path run = find_project_run(state_folder(options.state), options.run);
    const json::Value report = report_with_workspace(run);
    const std::string_view project = report["workspace"].string();
    const bool unapplied = has_unapplied_changes(run);
    fs::remove(run / released_name / changes_name);
    const bool applied = fs::remove(run / released_name / applied_name);
    const std::string id = run.filename();
    if (applied) {
        say("deleted the stored changes of run {}; {} keeps what was applied", id, project);
    } else if (unapplied) {
        say("discarded the changes of run {} to {}", id, project);
    } else {
        say("run {} in {} has no changes to discard", id, project);
    }
    return 0;
}

}  // namespace cordon::inspector
