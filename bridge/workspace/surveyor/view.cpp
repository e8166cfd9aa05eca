#include "bridge/workspace/surveyor/view.hpp"

#include <fcntl.h>

#include <algorithm>

#include "bridge/workspace/layer.hpp"

namespace cordon::workspace {
namespace {

// Only these, since tools keep tokens and logs of requests in git's folder.
constexpr std::string_view state_names =
    "BISECT_LOG BISECT_START BISECT_TERMS HEAD MERGE_MODE MERGE_MSG SQUASH_MSG commondir description "
    "git-crypt "
    "gitdir hooks info logs packed-refs rebase-apply rebase-merge refs reftable rr-cache sequencer shallow";

bool is_state(std::string_view name) {
    return name.ends_with("_HEAD") || std::ranges::count(split_at(state_names, ' '), name) != 0;
}

class StateCopier {
public:
    StateCopier(const std::string& from, int layers, std::string to, const Search& search)
        : from_(open_folder(from)), layers_(layers), to_(std::move(to)), search_(search) {}

    void copy_folder(const std::string& folder) const {
        make_folders(layers_, folder.empty() ? to_ : join_path(to_, folder));
        for (const auto& [name, entry] : list_beneath(from_.get(), folder).value_or(Listing())) {
            const std::string path = join_path(folder, name);
            if ((folder.empty() && !is_state(name)) || !is_plain_path(path) || path == "logs/refs/remotes" ||
                name.ends_with(".sample") || name.ends_with(".lock") ||
                search_.exclude.verdict(".git/" + path, entry.is_folder()).value_or(false))
                continue;
            if (path == "git-crypt" && !search_.include.covers(".git/git-crypt", true))
                continue;  // It has keys.
            if (entry.is_folder()) {
                copy_folder(path);
            } else if (entry.type == DT_REG && (lies_in(path, "logs") || path == "FETCH_HEAD")) {
                // These quote the addresses that were given to git.
                const std::string text = read_file(from_.get(), path, 256 << 20).value_or("");
                write_file(layers_, join_path(to_, path), without_logins(text));
            } else {
                std::ignore = copy_file(from_.get(), path, layers_, join_path(to_, path));
            }
        }
    }

private:
    Fd from_;
    int layers_;
    std::string to_;
    const Search& search_;
};

void copy_folder(const Baseline& baseline, int project, const std::string& folder, int layers, int mask) {
    for (const auto& [name, entry] : list_beneath(project, folder).value_or(Listing())) {
        const std::string path = join_path(folder, name);
        if (baseline.hidden.contains(path) || !is_plain_path(path)) continue;
        if (entry.is_folder()) {
            mirror_folders(project, path, layers, store::project);
            copy_folder(baseline, project, path, layers, mask);
        } else {
            std::ignore = copy_file(project, path, layers, join_path(store::project, path));
            if (name == ".gitignore")
                std::ignore = copy_file(project, path, mask, join_path(store::project, path));
        }
    }
}

// The folders had to be writable while they were filled. One that was itself copied stays so.
void restore_modes(int project, const std::string& folder, const Paths& copied, int mask) {
    const std::string place =
        folder.empty() ? std::string(store::project) : join_path(store::project, folder);
    for (const auto& [name, entry] : list_beneath(mask, place).value_or(Listing())) {
        if (entry.is_folder()) restore_modes(project, join_path(folder, name), copied, mask);
    }
    const auto about = stat_beneath(project, folder);
    if (folder.empty() || !about || (about->st_mode & S_IWUSR) != 0 || copied.contains(folder)) return;
    check(::fchmod(open_beneath(mask, place, O_RDONLY | O_DIRECTORY).get(),
                   (about->st_mode & 0777) | S_IRUSR | S_IXUSR) == 0,
          folder);
}

}  // namespace

void mirror_folders(int project, std::string_view path, int root, std::string_view prefix) {
    const std::string place = path.empty() ? std::string(prefix) : join_path(prefix, path);
    if (stat_beneath(root, place)) return;
    if (!path.empty()) mirror_folders(project, parent_of(path), root, prefix);
    const auto about = stat_beneath(project, path);
    const mode_t mode = about && S_ISDIR(about->st_mode) ? about->st_mode & 0777 : 0755;
    check(::fchmod(make_folders(root, place).get(), mode | S_IRWXU) == 0, path);
}

void write_mask(const Baseline& baseline, const Paths& copied, int mask) {
    const Fd project = open_folder(baseline.project);
    mirror_folders(project.get(), "", mask, store::project);
    for (const std::string& path : copied) {
        const auto about = stat_beneath(project.get(), path);
        if (!about || baseline.hides(path)) continue;
        mirror_folders(project.get(), S_ISDIR(about->st_mode) ? path : parent_of(path), mask, store::project);
        if (!S_ISDIR(about->st_mode))
            std::ignore = copy_file(project.get(), path, mask, join_path(store::project, path));
    }
    for (const std::string& path : baseline.hidden) {
        if (baseline.hides(parent_of(path))) continue;
        mirror_folders(project.get(), parent_of(path), mask, store::project);
        make_whiteout(mask, join_path(store::project, path));
    }
    restore_modes(project.get(), "", copied, mask);
}

void copy_project(const Baseline& baseline, int layers, int mask) {
    make_folders(mask, store::project);
    copy_folder(baseline, open_folder(baseline.project).get(), "", layers, mask);
    std::string list = start_records("cordon-copied");
    for (const auto& [path, item] : read_work_items(layers)) {
        const std::uint64_t sum = item.kind == Item::Kind::file ? checksum_of(layers, path) : 0;
        append_record(list, {"copied", path, std::to_string(item.permissions), std::to_string(item.inode),
                             std::to_string(item.modified), std::to_string(sum)});
    }
    write_file(mask, "copied", list);
}

void PrivateRepository::borrow_objects() const {
    const Repository& repository = baseline.repositories[number];
    const std::string common = baseline.in_layer(repository.common_dir);
    std::string list;
    for (const std::size_t store : repository.stores) list += baseline.stores[store].shown_at + '\n';
    write_file(layers, common + "/objects/info/alternates", list);
    make_folders(layers, common + "/objects/pack");
}

void PrivateRepository::make(const Settings& settings, const Unseen& unseen, const Search& search) const {
    const Repository& repository = baseline.repositories[number];
    const std::string common = baseline.in_layer(repository.common_dir);
    const std::string own = baseline.in_layer(repository.git_dir);
    if (lies_in(repository.common_dir, baseline.project)) {
        mirror_folders(open_folder(baseline.project).get(),
                       parent_of(path_below(repository.common_dir, baseline.project)), layers,
                       store::project);
    }
    // Another working tree of the same repository may have made this part.
    if (!stat_beneath(layers, common + "/config")) {
        StateCopier(repository.common_dir, layers, common, search).copy_folder("");
        write_file(layers, common + "/config", settings.for_agents_repository());
        borrow_objects();
    }
    if (own != common) StateCopier(repository.git_dir, layers, own, search).copy_folder("");

    // The baseline's index is as the project's, but git has just brought its record of each file up to date.
    std::string index = places.index_folder(number);
    const Fd folder = open_folder(index);
    const auto copy_index = [](int from, int to, const std::string& prefix) {
        for (const auto& [name, entry] : list_beneath(from, "").value_or(Listing())) {
            if (name == "index" || name.starts_with("sharedindex."))
                std::ignore = copy_file(from, name, to, join_path(prefix, name));
        }
    };
    if (!unseen.tracked.empty() || !unseen.staged.empty()) {
        index = places.fresh("index");
        const Git git =
            Git::create(places.git, index, repository.formats, places.stores_of(baseline, repository));
        copy_index(folder.get(), open_folder(index).get(), "");
        const Git in_tree = git.with("GIT_WORK_TREE=" + index).with("GIT_LITERAL_PATHSPECS=1");
        const auto listed = [](const Paths& paths) {
            std::string names;
            for (const std::string& name : paths) names += name + '\0';
            return names;
        };
        if (!unseen.staged.empty()) {
            const std::string tree =
                repository.head.empty() ? first_line(git.run({"mktree"})) : repository.head + "^{tree}";
            in_tree.run(
                {"reset", "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", tree},
                listed(unseen.staged));
        }
        // A file in conflict cannot be marked, and then git merely shows it as deleted.
        std::ignore =
            in_tree.attempt({"update-index", "--skip-worktree", "-z", "--stdin"}, listed(unseen.tracked));
    }
    copy_index(open_folder(index).get(), layers, own);
}

}  // namespace cordon::workspace
