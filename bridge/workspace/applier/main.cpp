// The applier, `cordon-bridge diff`, `apply`, `undo` and `recover`: shows a run's stored work to the
// operator, writes it into the project, or takes it out again.
//
// Holds:          one run's store, and its project with its repositories, as the project's owner; git.
// If compromised: `diff` can misreport the work, and change the modes and times of the files that it reads.
//                 The others can change the project and the store.
#include <fcntl.h>
#include <sys/file.h>

#include "bridge/workspace/applier/transaction.hpp"

namespace cordon::workspace {
namespace {

// git fails if it cannot read a file of settings that exists, and the operator's may be anywhere.
void reach_settings(const std::string& git, const Repository& repository, Reach& reach) {
    const Job::Result listed = Git::as_operator(git, repository.work_tree)
                                   .with("GIT_DIR=" + repository.git_dir)
                                   .attempt({"config", "--list", "-z", "--show-origin", "--name-only"});
    for (const std::string_view field : split_at(listed.output, '\0')) {
        if (field.starts_with("file:")) reach.read(std::string(field.substr(field.find(':') + 1)));
    }
}

// Confines the applier in two steps. At first it may read anywhere, to learn from the baseline and from git's
// settings which folders it needs. The agent wrote neither, and its work is read only after the second step.
Baseline confine(const Arguments& arguments, const Places& places, bool changes_host) {
    const std::string project = arguments.one("project");
    const std::string repository = arguments.one("repository");
    const std::string store = arguments.one("store");
    become_owner(arguments);
    // Nothing confines us yet, and a link here would lead the grant out of the store.
    const Fd scratch = make_folders(open_folder(store).get(), store::scratch);
    const auto own_folders = [&] {
        Reach reach;
        reach.git(places.git).read(store).write(scratch.get());
        if (changes_host) reach.write(store).write(project).write(repository);
        return reach;
    };
    own_folders().read("/").enforce();
    install_filter();
    const Baseline baseline = arguments.has("patch") ? Baseline() : Baseline::read(places.baseline);
    Reach reach = own_folders();
    reach.read(project);
    for (const Store& each : baseline.stores) reach.read(each.source);
    for (const Repository& each : baseline.repositories) {
        reach.read(each.work_tree);
        if (changes_host && !each.git_dir.empty()) reach_settings(places.git, each, reach);
    }
    reach.enforce();
    return baseline;
}

// Locked for as long as it is in use, so that the next command can tell one that was left behind.
class Scratch {
public:
    explicit Scratch(const std::string& path)
        : parent_(open_folder(std::string(parent_of(path)))), name_(last_name(path)) {
        const Fd turn = make_folders(parent_.get(), "");
        ::flock(turn.get(), LOCK_EX);
        for (const auto& [name, entry] : list_beneath(parent_.get(), "").value_or(Listing())) {
            const Fd other = open_beneath(parent_.get(), name, O_RDONLY);
            if (other && ::flock(other.get(), LOCK_EX | LOCK_NB) == 0) remove_tree(parent_.get(), name);
        }
        lock_ = make_folders(parent_.get(), name_);
        ::flock(lock_.get(), LOCK_EX);
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;

    void remove() const { remove_tree(parent_.get(), name_); }

private:
    Fd parent_, lock_;
    std::string name_;
};

int act(std::string_view verb, Session& session) {
    if (verb != "diff" && session.history.pending) {
        roll_back(session);
        warn("an apply or undo of run " + session.run + " was cut short, and has been taken back");
    }
    if (verb == "recover") return 0;
    if (verb == "undo") return undo(session);
    session.open_work();
    return verb == "diff" ? show_diff(session) : apply(session);
}

}  // namespace

int act_on_work(std::string_view verb, const Arguments& arguments) {
    const std::string store = arguments.one("store");
    const std::string scratch = join_path(store, store::scratch) + '/' + std::to_string(::getpid());
    const Places places{arguments.one("git"), join_path(store, store::baseline), scratch};
    Baseline baseline = confine(arguments, places, verb != "diff");
    const Scratch folder(scratch);
    try {
        Session session(arguments, places, std::move(baseline));
        const int code = act(verb, session);
        folder.remove();
        return code;
    } catch (const Trouble&) {
        folder.remove();
        throw;
    }
}

}  // namespace cordon::workspace
