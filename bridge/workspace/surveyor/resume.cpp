#include "bridge/workspace/surveyor/resume.hpp"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "bridge/workspace/commits.hpp"
#include "bridge/workspace/history.hpp"
#include "bridge/workspace/journal.hpp"
#include "bridge/workspace/merge.hpp"
#include "bridge/workspace/replay.hpp"
#include "bridge/workspace/surveyor/view.hpp"

namespace cordon::workspace {
namespace {

class Filler {
public:
    explicit Filler(const Resume& resume) : resume_(resume), host_(open_folder(resume.baseline.project)) {}

    void put_merged(const Changes& changes, Blobs& blobs, const Layer* earlier);
    void put_the_rest(const Work& work) const;
    // Last: a folder that is made again in place of a whiteout would show the project's files again.
    void remove_emptied_folders() const;

private:
    [[nodiscard]] std::string prepare(const std::string& path) const;
    void remove(const std::string& path) const;
    void remove_if_emptied(const std::string& folder) const;

    const Resume& resume_;
    Fd host_;
    Paths thinned_;  // The folders that have lost a file.
};

// Makes the folders above it, and gives its name in the layer.
std::string Filler::prepare(const std::string& path) const {
    for (std::string_view folder = parent_of(path); !folder.empty(); folder = parent_of(folder)) {
        const auto about = stat_beneath(resume_.layers, join_path(store::project, folder));
        if (about && !S_ISDIR(about->st_mode)) remove_tree(resume_.layers, join_path(store::project, folder));
    }
    mirror_folders(host_.get(), parent_of(path), resume_.layers, store::project);
    return join_path(store::project, path);
}

void Filler::remove(const std::string& path) const {
    if (resume_.is_copy) return remove_tree(resume_.layers, join_path(store::project, path));
    if (stat_beneath(host_.get(), path)) make_whiteout(resume_.layers, prepare(path));
}

void Filler::remove_if_emptied(const std::string& folder) const {
    const auto is_removed = [&](const auto& each) {
        const std::string path = join_path(folder, each.first);
        const auto about = stat_beneath(resume_.layers, join_path(store::project, path));
        return about ? S_ISCHR(about->st_mode) : resume_.is_copy || resume_.baseline.hides(path);
    };
    const auto on_host = list_beneath(host_.get(), folder);
    const auto in_layer = list_beneath(resume_.layers, join_path(store::project, folder));
    if (folder.empty() || !on_host || !in_layer) return;
    if (!std::ranges::all_of(*on_host, is_removed) || !std::ranges::all_of(*in_layer, is_removed)) return;
    remove(folder);
    remove_if_emptied(std::string(parent_of(folder)));
}

void Filler::remove_emptied_folders() const {
    for (const std::string& folder : std::views::reverse(thinned_)) remove_if_emptied(folder);
}

void Filler::put_merged(const Changes& changes, Blobs& blobs, const Layer* earlier) {
    const Merged merged = merge_with_host(changes, host_.get(), blobs);
    // The names are payload, so only `cordon apply` gives them.
    if (!merged.conflicts.empty()) throw Trouble{"", Outcome::conflict};
    for (const auto& [path, change] : merged.files) {
        if (change.after.exists()) continue;
        remove(path);
        thinned_.emplace(parent_of(path));
    }
    for (const auto& [path, change] : merged.files) {
        const Version& version = change.after;
        if (!version.exists()) continue;
        // A merge would have read what the agent may not see.
        if (resume_.baseline.hides(path) && version != changes.at(path).after)
            throw Trouble{"", Outcome::conflict};
        const std::string name = prepare(path);
        // With its own time, so that a build goes on where it was.
        const bool as_written = earlier != nullptr && version == changes.at(path).after;
        if (as_written && copy_file(earlier->root.get(), name, resume_.layers, name)) continue;
        if (version.mode == Version::Mode::link) {
            make_link(resume_.layers, name, blobs.text_of(version));
        } else {
            const mode_t mode = version.mode == Version::Mode::executable ? 0755 : 0644;
            blobs.copy_to(version, create_file(resume_.layers, name, mode).get());
        }
    }
}

// What git would not keep: ignored files, empty folders, and repositories that the agent made.
void Filler::put_the_rest(const Work& work) const {
    const int from = work.layer.root.get();
    for (const auto& [name, item] : work.layer.items) {
        if (!lies_in(name, store::project) || name == store::project) continue;
        const std::string path = path_below(name, store::project);
        if (has_reserved_name(path)) {
            if (work.ignored.contains(path)) copy_tree(from, name, resume_.layers, prepare(path));
            continue;
        }
        // The new baseline's files are the merge's business, whatever the agent did around them.
        if (resume_.snapshot.has_any(path)) continue;
        // A folder of the old baseline's is there or not as the merge has it.
        if (item.kind == Item::Kind::folder && work.had_inside(path)) continue;
        if (item.is_folder() && !work.baseline.hides(path)) {
            const auto there = stat_beneath(resume_.layers, prepare(path));
            if (there && !S_ISDIR(there->st_mode)) continue;
            const Fd folder = make_folders(resume_.layers, name, item.permissions | S_IRWXU);
            if (item.kind == Item::Kind::new_folder && !resume_.is_copy) mark_as_new(folder.get());
        } else if (work.ignored.contains(path)) {
            if (item.kind == Item::Kind::removed) remove(path);
            if (item.has_content()) std::ignore = copy_file(from, name, resume_.layers, prepare(path));
        }
    }
}

// Whether the agent goes on with the git folder that it had, or with the project's as it is now.
bool keeps_own_history(const Commits& commits, const Repository& before, const Repository& now) {
    if (commits.tips.empty()) return before.head == now.head && before.refs == now.refs;
    if (before.head == now.head) return true;
    std::string range = commits.range();
    for (const auto& [name, id] : now.refs) range += '^' + id + '\n';
    return !commits.git().run({"rev-list", "--max-count=1", "--stdin"}, range).empty();
}

// The agent's files now have the operator's new commits in them, so its branch must have those too, or its
// git would show them as changes to undo. False, with nothing changed, if the two do not merge.
bool rebase_onto_project(const Resume& resume, const Work& work, const Commits& commits, Repository& now) {
    const Repository& before = work.baseline.repositories[commits.repository];
    if (commits.tips.empty() || commits.head.empty() || now.head.empty() || now.formats.contains("reftable"))
        return false;
    const std::string own = resume.baseline.in_layer(now.git_dir);
    const std::string common = resume.baseline.in_layer(now.common_dir);
    const std::string scratch = resume.places.fresh("rebased");
    const Fd made = make_folder(scratch);
    const Git agents = open_agents_repository(work.places, work.baseline, before, work.layer)
                           .value()
                           .with("GIT_OBJECT_DIRECTORY=" + commits.objects())
                           .with("GIT_WORK_TREE=" + scratch);
    const std::string branch = agents.ask({"symbolic-ref", "--quiet", "HEAD"});
    std::string head;
    try {
        const Git committer =
            commits.git()
                .with("GIT_COMMITTER_NAME=" + commits.git().ask({"log", "-1", "--format=%cn", commits.head}))
                .with("GIT_COMMITTER_EMAIL=" +
                      commits.git().ask({"log", "-1", "--format=%ce", commits.head}));
        head =
            replay(with_identity(commits.git(), committer), before.head, commits.head, now.head, "resumed");
        agents.run({"-c", "core.splitIndex=false", "read-tree", "-m", "-i",
                    "--index-output=" + scratch + "/index", commits.head, head});
    } catch (const Trouble&) {
        return false;
    }
    make_folders(made.get(), "pack");
    commits.git().run({"pack-objects", "--revs", "--local", "--quiet", scratch + "/pack/pack"},
                      commits.range({head}));
    copy_tree(made.get(), "pack", resume.layers, common + "/objects/pack");
    check(copy_file(made.get(), "index", resume.layers, own + "/index"), "the agent's index");
    write_file(resume.layers, branch.empty() ? own + "/HEAD" : join_path(common, branch), head + '\n');
    // The project's commits are no work of the agent's.
    if (head == now.head && !branch.empty()) now.refs[branch] = head;
    return true;
}

void take_over_repository(const Resume& resume, const Work& work, std::size_t earlier) {
    const Repository& before = work.baseline.repositories[earlier];
    const auto now = std::ranges::find(resume.baseline.repositories, before.git_dir, &Repository::git_dir);
    if (before.git_dir.empty() || now == resume.baseline.repositories.end()) return;
    const std::string common = resume.baseline.in_layer(now->common_dir);
    const std::string own = resume.baseline.in_layer(now->git_dir);
    if (!stat_beneath(resume.layers, own + "/HEAD") || work.layer.find(own + "/HEAD") == nullptr) return;
    const Commits commits(work.places, work.baseline, earlier, work.layer);
    if (commits.faults.empty() && !keeps_own_history(commits, before, *now)) return;

    for (const std::string& folder : std::set{common, own}) {
        Listing names = list_beneath(work.layer.root.get(), folder).value_or(Listing());
        names.merge(list_beneath(resume.layers, folder).value_or(Listing()));
        for (const auto& [name, entry] : names) {
            const std::string path = join_path(folder, name);
            // A submodule decides for itself. The project may be mounted in here, and must not meet a link.
            const bool holds_project = lies_in(resume.baseline.project, join_path(now->common_dir, name));
            if (name == "modules" || name.ends_with(".lock") || holds_project) continue;
            remove_tree(resume.layers, path);
            copy_tree(work.layer.root.get(), path, resume.layers, path);
        }
    }
    const auto number = static_cast<std::size_t>(now - resume.baseline.repositories.begin());
    PrivateRepository{resume.places, resume.baseline, number, resume.layers}.borrow_objects();
    now->refs = before.refs;
    if (before.head == now->head || rebase_onto_project(resume, work, commits, *now)) return;
    now->head = before.head;
    resume.notices.emplace_back(
        "the agent's commits do not merge with your new ones, so its git shows yours as uncommitted changes");
}

}  // namespace

void Resume::from_store(const std::string& earlier, std::int64_t cut_from) const {
    const Places there{places.git, join_path(earlier, store::baseline), places.scratch};
    const Baseline before = Baseline::read(there.baseline);
    const Layer layer = open_layer(earlier, Part::changes, places.fresh("earlier"));
    const Work work(there, before, layer, cut_from);
    const History history(earlier);
    Blobs blobs(places, history.objects());
    const Versions taken = history.taken();
    Filler filler(*this);
    // A file that may be cut short is carried over, and stays marked as such. Where a file cannot be read,
    // nothing is deleted.
    Paths paths = work.usual_paths(taken);
    const bool reaches_all = std::ranges::none_of(work.left_out, [&](const auto& each) {
        const Item* item = layer.find(join_path(store::project, each.first));
        return item != nullptr && !item->fault().empty();
    });
    for (const auto& [path, why] : work.left_out) {
        if (reaches_all || work.written(path) != nullptr) paths.insert(path);
    }
    if (!reaches_all)
        notices.emplace_back(
            "some files of the earlier run cannot be read, and stay there; `cordon diff` of it names them");
    filler.put_merged(unapplied(work, taken, blobs, paths), blobs, &layer);
    for (const auto& [path, why] : work.left_out) {
        const auto put = stat_beneath(layers, join_path(store::project, path));
        if (put && work.written(path) != nullptr) baseline.maybe_cut_short[path] = nanoseconds(put->st_mtim);
    }
    filler.put_the_rest(work);
    filler.remove_emptied_folders();
    for (std::size_t number = 0; number < before.repositories.size(); ++number)
        take_over_repository(*this, work, number);
}

void Resume::from_patch(int file) const {
    Blobs blobs(places, "");
    const Fd host = open_folder(baseline.project);
    Filler filler(*this);
    filler.put_merged(changes_of_patch(read_patch(file), host.get(), blobs), blobs, nullptr);
    filler.remove_emptied_folders();
}

}  // namespace cordon::workspace
