#include "bridge/workspace/applier/branches.hpp"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "bridge/workspace/replay.hpp"

namespace cordon::workspace {
namespace {

// The commits have pointers, and these are the files that they stand for. Each is named by its SHA-256.
void bring_large_files(const Session& session, const Repository& repository) {
    const Layer& layer = session.work().layer;
    const std::string from = session.baseline.in_layer(repository.common_dir);
    const Fd common = open_folder(repository.common_dir);
    for (const auto& [name, item] : layer.items) {
        if (!lies_in(name, from + "/lfs/objects") || item.kind != Item::Kind::file) continue;
        const std::string id(last_name(name));
        const std::string path = path_below(name, from);
        if (id.size() != 64 || path != "lfs/objects/" + id.substr(0, 2) + '/' + id.substr(2, 2) + '/' + id)
            continue;
        const std::string temporary = "lfs/tmp/cordon";
        if (stat_beneath(common.get(), path) || !copy_file(layer.root.get(), name, common.get(), temporary))
            continue;
        const Fd copy = open_beneath(common.get(), temporary, O_RDONLY);
        if (copy && Job({"/usr/bin/sha256sum"}, {}, "/", copy.get(), -1).finish().starts_with(id)) {
            make_folders(common.get(), parent_of(path));
            check(::fchmod(copy.get(), 0644) == 0 && ::fsync(copy.get()) == 0 &&
                      ::renameat(common.get(), temporary.c_str(), common.get(), path.c_str()) == 0,
                  "a file of Git LFS");
        }
        remove_tree(common.get(), temporary);
    }
}

void bring_objects(const Session& session, const Commits& commits, const Words& ids) {
    const Fd pack = create_file(open_folder(session.places.scratch).get(), "pack");
    // What the project has already is borrowed, and `--local` leaves that out.
    commits.git()
        .start({"pack-objects", "--revs", "--local", "--stdout", "--quiet"},
               memory_file(commits.range(ids)).get(), pack.get())
        .finish();
    check(::lseek(pack.get(), 0, SEEK_SET) == 0, "the agent's commits");
    session.operators_git(commits.repository)
        .start({"-c", "core.fsync=all", "-c", "core.fsyncMethod=batch", "unpack-objects", "-q"}, pack.get())
        .finish();
    bring_large_files(session, session.baseline.repositories[commits.repository]);
}

// A ref of ours moves again only if the operator has left it alone.
void require_ours(const Session& session, const RefMove& move) {
    const RefMove* last = session.history.last_move(move.repository, move.name);
    if (!move.from.empty() && (last == nullptr || last->to != move.from))
        throw Trouble{move.name + " exists, and has commits of yours; rename it. Nothing was applied"};
    const std::string trees = session.operators_git(move.repository).run({"worktree", "list", "--porcelain"});
    if (!move.from.empty() && trees.contains("branch " + move.name + '\n'))
        throw Trouble{move.name + " is checked out; switch to another branch. Nothing was applied"};
}

std::string tree_or_empty(const Git& git, const std::string& commit) {
    return commit.empty() ? first_line(git.run({"mktree"})) : commit;
}

void move_ref(const Session& session, const RefMove& move) {
    const Git git = session.operators_git(move.repository);
    if (move.checked_out) {
        const Words command{"-c",
                            "core.fsync=all",
                            "read-tree",
                            "-m",
                            "-i",
                            tree_or_empty(git, move.from),
                            tree_or_empty(git, move.to)};
        if (const Job::Result done = git.attempt(command); done.status != 0)
            throw Trouble{"the index cannot follow the commits (" + first_line(done.errors) +
                          "); commit or unstage that"};
        std::ignore = git.attempt({"update-index", "-q", "--ignore-submodules", "--refresh"});
    }
    Words command{"-c", "core.fsync=all", "update-ref", "-m", "cordon: run " + session.run};
    if (move.to.empty()) command.insert(command.end(), {"-d", move.name, move.from});
    if (!move.to.empty()) command.insert(command.end(), {move.name, move.to, move.from});
    git.run(command);
}

// A line for `git update-index --index-info`. The project's filters and line ends apply, as in `git add`.
std::string index_line(Session& session, const Git& git, const std::string& name, const Version& version) {
    const Fd content = create_file(open_folder(session.places.scratch).get(), "content");
    if (version.exists()) session.blobs.copy_to(version, content.get());
    check(::lseek(content.get(), 0, SEEK_SET) == 0, name);
    const std::string how = version.mode == Version::Mode::link ? "--no-filters" : "--path=" + name;
    Words command{"-c", "core.fsync=all", "hash-object", "--stdin", how};
    if (version.exists()) command.emplace_back("-w");
    return version.mode_digits() + ' ' + first_line(git.start(command, content.get()).finish()) + '\t' +
           name + '\0';
}

}  // namespace

std::string value_of_ref(const Session& session, const RefMove& move) {
    return session.operators_git(move.repository).ask({"rev-parse", "--quiet", "--verify", move.name});
}

std::vector<RefMove> plan_branches(const Session& session, const Commits& commits, bool head_arrives) {
    std::vector<RefMove> moves;
    Words ids;
    const auto is_head = [&commits](const Tip& tip) { return tip.kind == "heads" && tip.id == commits.head; };
    const bool one_head = std::ranges::count_if(commits.tips, is_head) == 1;
    for (const Tip& tip : commits.tips) {
        if ((head_arrives && one_head && is_head(tip)) || (commits.shares_refs && !tip.detached)) continue;
        RefMove move{commits.repository,
                     "refs/" + join_path(tip.kind, "cordon/") + session.run + '/' + tip.name, "", tip.id};
        move.from = value_of_ref(session, move);
        const RefMove* last = session.history.last_move(move.repository, move.name);
        if (move.from == move.to || (last != nullptr && last->to == move.to)) continue;
        require_ours(session, move);
        ids.push_back(tip.id);
        moves.push_back(std::move(move));
    }
    if (!ids.empty()) bring_objects(session, commits, ids);
    return moves;
}

std::optional<RefMove> plan_on_current_branch(const Session& session, const Commits& commits) {
    const Git git = session.operators_git(commits.repository);
    const std::string branch = git.ask({"symbolic-ref", "--quiet", "HEAD"});
    RefMove move{
        .repository = commits.repository, .name = branch.empty() ? "HEAD" : branch, .checked_out = true};
    move.from = value_of_ref(session, move);
    move.agents_head = commits.head;
    const RefMove* last = session.history.last_move(move.repository, move.name);
    const std::string& start = session.baseline.repositories[commits.repository].head;
    const std::string& since = last != nullptr && last->checked_out ? last->agents_head : start;
    if (commits.head.empty() || commits.head == since) return std::nullopt;
    move.to = replay(with_identity(commits.git(), git), since, commits.head, move.from, session.run);
    if (move.to == move.from) return std::nullopt;
    bring_objects(session, commits, {move.to});
    return move;
}

std::vector<RefMove> plan_new_branch(Session& session, const std::vector<Commits>& all, const Paths& paths) {
    const Baseline& baseline = session.baseline;
    const std::string branch = session.arguments.one("branch");
    std::vector<RefMove> moves;
    // The inner ones first, since a repository records where its submodules stand.
    for (const std::size_t number :
         std::views::reverse(std::views::iota(std::size_t{0}, baseline.repositories.size()))) {
        const Repository& repository = baseline.repositories[number];
        const auto commits = std::ranges::find(all, number, &Commits::repository);
        Paths own;
        for (const std::string& path : paths) {
            if (baseline.repository_of(path) == number) own.insert(path);
        }
        if (own.empty() && commits == all.end() && moves.empty()) continue;
        if (repository.git_dir.empty() && own.empty()) continue;
        if (repository.git_dir.empty())
            throw Trouble{repository.work_tree + " is no git repository, so it has no branches"};
        const Git git = session.operators_git(number).with("GIT_INDEX_FILE=" + session.places.fresh("index"));
        if (git.attempt({"check-ref-format", "refs/heads/" + branch}).status != 0)
            throw Trouble{"git allows no branch to be called " + branch};

        const std::string head = commits != all.end() ? commits->head : repository.head;
        if (commits != all.end() && !head.empty()) bring_objects(session, *commits, {head});
        git.run({"read-tree", tree_or_empty(git, head)});
        std::string lines;
        for (const auto& [path, change] : session.work().compare(session.blobs, own))
            lines += index_line(session, git, baseline.to_repository(repository, path), change.after);
        for (const RefMove& inner : moves) {
            const std::string name =
                path_below(baseline.repositories[inner.repository].work_tree, repository.work_tree);
            if (git.with("GIT_LITERAL_PATHSPECS=1")
                    .run({"ls-files", "--stage", "--", name})
                    .starts_with("160000"))
                lines += "160000 " + inner.to + '\t' + name + '\0';
        }
        git.run({"update-index", "--replace", "-z", "--index-info"}, lines);
        const std::string tree = first_line(git.run({"-c", "core.fsync=all", "write-tree"}));
        RefMove move{number, "refs/heads/" + branch, "", head};
        if (tree != git.ask({"rev-parse", tree_or_empty(git, head) + "^{tree}"})) {
            Words command{
                "-c", "core.fsync=all", "commit-tree", tree, "-m", "Uncommitted work of run " + session.run};
            if (!head.empty()) command.insert(command.end(), {"-p", head});
            move.to = first_line(with_identity(git, git).run(command));
        }
        if (move.to == repository.head) continue;
        for (const RefMove& other : moves) {
            if (baseline.repositories[other.repository].common_dir == repository.common_dir)
                throw Trouble{
                    "the agent changed two working trees of one repository; name the files of one after --"};
        }
        move.from = value_of_ref(session, move);
        require_ours(session, move);
        moves.push_back(std::move(move));
    }
    return moves;
}

void move_refs(const Session& session, const std::vector<RefMove>& moves) {
    for (const RefMove& move : moves) move_ref(session, move);
}

void take_back_refs(const Session& session, const std::vector<RefMove>& moves) {
    for (RefMove move : moves) {
        std::swap(move.from, move.to);
        const Git git = session.operators_git(move.repository);
        if (value_of_ref(session, move) == move.from) {
            move_ref(session, move);
        } else if (move.checked_out &&
                   git.ask({"write-tree"}) ==
                       git.ask({"rev-parse", tree_or_empty(git, move.from) + "^{tree}"})) {
            // The index had gone ahead of the ref.
            git.run({"read-tree", "-m", "-i", tree_or_empty(git, move.from), tree_or_empty(git, move.to)});
        }
    }
}

}  // namespace cordon::workspace
