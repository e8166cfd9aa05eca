// cordon apply, cordon undo
#include <algorithm>

#include "bridge/workspace/applier/branches.hpp"
#include "bridge/workspace/applier/protection.hpp"
#include "bridge/workspace/applier/transaction.hpp"
#include "bridge/workspace/merge.hpp"

namespace cordon::workspace {
namespace {

using Reasons = std::map<std::string, std::string>;

Changes changes_to_apply(const Session& session) {
    const Arguments& arguments = session.arguments;
    if (!session.has_work()) {
        if (arguments.has("path") || arguments.has("branch") || arguments.has("markers"))
            throw Trouble{"run " + session.run + " has one whole patch, which can only be applied as it is"};
        if (!session.history.steps.empty()) return {};
        return changes_of_patch(read_patch(STDIN_FILENO), session.host.get(), session.blobs);
    }
    // A new branch gets all of the work, whatever the working tree has had of it.
    const Versions taken = arguments.has("branch") ? Versions() : session.history.taken();
    return unapplied(session.work(), taken, session.blobs, session.chosen(taken));
}

void require_judged(const Session& session, const Changes& changes) {
    Reasons unjudged;
    const Versions taken = session.history.taken();
    for (const auto& [path, change] : changes) {
        // What goes back to the baseline's version is not the agent's.
        if (session.was_judged(path) || !session.work().covers(path)) continue;
        if (taken.contains(path) && !session.work().ignored.contains(path)) continue;
        unjudged[path] = "the policy was not asked about it, as it is not about ignored files";
    }
    warn_of_each(unjudged);
    if (!unjudged.empty()) throw Trouble{"nothing was applied; name the other paths after --"};
}

void require_allowed(const Session& session, const Changes& changes, const std::vector<Commits>& all) {
    Words own = session.arguments.all("own");
    own.insert(own.end(), session.baseline.obeyed.begin(), session.baseline.obeyed.end());
    const Protection protection(session.host.get(), std::move(own), Patterns(session.arguments.all("allow")));
    Reasons forbidden;
    for (const Commits& commits : all) {
        for (const std::string& path : commits.changed) {
            if (protection.forbids(path))
                forbidden[path] = "a commit changes it, and it can run later, so it needs --allow";
        }
    }
    for (const auto& [path, change] : changes) {
        if (protection.forbids(path)) forbidden[path] = "it can run later, so it needs --allow";
    }
    warn_of_each(forbidden);
    if (forbidden.empty()) return;
    throw Trouble{"in " + session.project + ", nothing was applied; read them in `cordon diff " +
                  session.run + "`, then run `cordon apply " + session.run + " --allow PATTERN`"};
}

// Commits that an earlier apply has brought in need not be allowed by the operator again.
bool has_arrived(const Session& session, const Commits& commits) {
    if (session.arguments.has("commits") || session.arguments.has("branch")) return false;
    return std::ranges::all_of(commits.tips, [&](const Tip& tip) {
        return std::ranges::any_of(session.history.steps, [&](const Step& step) {
            return std::ranges::any_of(step.refs, [&](const RefMove& move) {
                return move.to == tip.id || move.agents_head == tip.id;
            });
        });
    });
}

void plan_files(const Session& session, const Changes& changes, const Merged& merged, Step& step) {
    step.files = merged.files;
    for (const auto& [path, change] : step.files) {
        // git knows only two modes, but a file that the agent closed to others stays closed.
        const Item* item =
            session.has_work() && !change.before.exists() ? session.work().written(path) : nullptr;
        if (item != nullptr && (item->permissions & 077) == 0) step.permissions[path] = item->permissions;
    }
    for (const auto& [path, change] : changes) {
        // Where the operator's file stands as it was, the agent's version is still to be applied.
        if (!merged.conflicts.contains(path) || merged.files.contains(path)) step.taken[path] = change.after;
    }
    if (merged.conflicts.empty() || session.arguments.has("markers")) return;
    warn_of_each(merged.conflicts);
    throw Trouble{"in " + session.project + ", nothing was applied; `cordon apply " + session.run +
                      " --markers` writes both versions for you to settle, and `-- PATH` takes other files",
                  Outcome::conflict};
}

void plan_refs(Session& session, const Changes& changes, const std::vector<Commits>& all, Step& step) {
    const bool on_new_branch = session.arguments.has("branch");
    if (on_new_branch) {
        Paths paths;
        for (const auto& [path, change] : changes) paths.insert(path);
        // The agent may have committed a change and then taken it back.
        for (const Commits& commits : all) {
            for (const std::string& path : commits.changed) {
                const bool is_folder = session.work().had_inside(path) ||
                                       session.baseline.repository_of(path + "/.") != commits.repository;
                if (!is_folder && !path.starts_with("../") && !session.baseline.hides(path) &&
                    !session.work().left_out.contains(path))
                    paths.insert(path);
            }
        }
        step.refs = plan_new_branch(session, all, paths);
    }
    for (const Commits& commits : all) {
        const bool on_current = session.arguments.has("commits");
        if (const auto move = on_current ? plan_on_current_branch(session, commits) : std::nullopt)
            step.refs.push_back(*move);
        const bool head_moved = commits.head != session.baseline.repositories[commits.repository].head;
        std::ranges::move(plan_branches(session, commits, head_moved && (on_current || on_new_branch)),
                          std::back_inserter(step.refs));
    }
}

void tell_of_refs(const Session& session, const Step& step) {
    for (const RefMove& move : step.refs) {
        const std::string& where = session.baseline.repositories[move.repository].work_tree;
        const std::string name =
            move.name == "HEAD" ? move.name : move.name.substr(move.name.find('/', 5) + 1);
        say(name + (move.to.empty() ? " is removed" : " is now at " + move.to.substr(0, 10)) +
            (move.repository == 0 ? "" : " in " + where));
    }
}

// `ps` and `prune` go by this.
void note_if_settled(const Session& session, bool settled) {
    const Fd folder = open_folder(session.arguments.one("store"));
    if (!settled) return remove_tree(folder.get(), store::settled);
    write_file(folder.get(), store::settled, "");
}

}  // namespace

int apply(Session& session) {
    const Arguments& arguments = session.arguments;
    const Changes changes = changes_to_apply(session);
    std::vector<Commits> all = arguments.has("path") ? std::vector<Commits>() : session.read_commits();
    std::erase_if(all, [&session](const Commits& commits) { return has_arrived(session, commits); });
    require_judged(session, changes);
    require_allowed(session, changes, all);

    Step step;
    const Merged merged =
        arguments.has("branch") ? Merged() : merge_with_host(changes, session.host.get(), session.blobs);
    if (!arguments.has("branch")) plan_files(session, changes, merged, step);
    plan_refs(session, changes, all, step);
    const bool earlier = !session.history.steps.empty();
    if (!step.empty()) carry_out(session, step, merged.identities);

    if (step.files.empty() && step.refs.empty() && merged.conflicts.empty()) {
        const bool any = earlier || !changes.empty() || arguments.has("patch");
        say("run " + session.run + " in " + session.project +
            (any ? " is already applied" : " changed no file"));
    } else if (!arguments.has("branch")) {
        say("applied the changes of run " + session.run + " to " + counted(step.files.size(), "file") +
            " in " + session.project);
    }
    tell_of_refs(session, step);
    if (session.has_work()) session.tell_what_stays();
    const bool complete = !session.has_work() || (session.work().left_out.empty() && !session.lacks_commits);
    if (!arguments.has("path") && !arguments.has("live") && complete &&
        (arguments.has("branch") || step.taken.size() == changes.size()))
        note_if_settled(session, true);
    warn_of_each(merged.conflicts, "conflict: ");
    if (merged.conflicts.empty())
        return static_cast<int>(session.lacks_commits ? Outcome::refused : Outcome::done);
    throw Trouble{"settle those by hand; where git could write no markers, your version stands",
                  Outcome::conflict};
}

int undo(Session& session) {
    if (session.history.steps.empty()) throw Trouble{"nothing of run " + session.run + " is applied"};
    const Step& last = session.history.steps.back();
    Changes back;
    for (const auto& [path, change] : last.files) back[path] = {change.after, change.before};
    const Merged merged = merge_with_host(back, session.host.get(), session.blobs);
    Reasons blocked;
    for (const auto& [path, why] : merged.conflicts)
        blocked[path] = "you have since changed what was applied";

    Step step{.files = merged.files, .permissions = last.permissions, .undoes = true};
    for (RefMove move : last.refs) {
        std::swap(move.from, move.to);
        const Git git = session.operators_git(move.repository);
        const bool is_current =
            git.ask({"symbolic-ref", "--quiet", "HEAD"}) == (move.name == "HEAD" ? "" : move.name);
        const std::string value = value_of_ref(session, move);
        if (value == move.from && is_current == move.checked_out) {
            step.refs.push_back(move);
        } else if (move.checked_out) {
            blocked[move.name] = "it has moved since, or is not checked out; use `git revert`";
        } else if (!value.empty()) {
            warn(move.name + " stays, since you have used it");
        }
    }
    warn_of_each(blocked);
    if (!blocked.empty() && !(session.arguments.has("markers") && blocked.size() == merged.conflicts.size()))
        throw Trouble{
            "in " + session.project + ", nothing was undone; --markers writes both versions of a file",
            Outcome::conflict};
    note_if_settled(session, false);
    carry_out(session, step, merged.identities);
    say("took back the last apply of run " + session.run + " from " + counted(step.files.size(), "file") +
        " in " + session.project);
    tell_of_refs(session, step);
    return static_cast<int>(blocked.empty() ? Outcome::done : Outcome::conflict);
}

}  // namespace cordon::workspace
