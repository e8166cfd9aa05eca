#include "bridge/workspace/commits.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>

namespace cordon::workspace {
namespace {

constexpr std::string_view stash_entry = "stash/";
// These refs hold no work of their own. The stash is taken entry by entry.
constexpr auto passing_kinds =
    std::to_array<std::string_view>({"bisect", "original", "remotes", "rewritten", "stash"});

void copy_own_state(const Layer& layer, const std::string& from, int to, const std::string& folder) {
    for (const auto& [name, entry] : list_beneath(layer.root.get(), from).value_or(Listing())) {
        if (name == "HEAD" || name == "index" || name == "reftable" || name.starts_with("sharedindex."))
            copy_tree(layer.root.get(), join_path(from, name), to, join_path(folder, name));
    }
}

// The agent may have a branch of the same name.
std::string unused_name(const std::vector<Tip>& tips, std::string name) {
    while (std::ranges::any_of(tips, [&name](const Tip& tip) { return lies_in(tip.name, name); }))
        name += '_';
    return name;
}

}  // namespace

std::optional<Git> open_agents_repository(const Places& places, const Baseline& baseline,
                                          const Repository& repository, const Layer& layer) {
    if (repository.git_dir.empty()) return std::nullopt;
    const std::string own = baseline.in_layer(repository.git_dir);
    const std::string common = baseline.in_layer(repository.common_dir);
    const Item* objects = layer.find(common + "/objects");
    if (layer.find(own + "/HEAD") == nullptr || objects == nullptr || !objects->is_folder())
        return std::nullopt;

    const std::string folder = places.fresh("agents");
    Words borrowed = places.stores_of(baseline, repository);
    borrowed.push_back(join_path(layer.path, common + "/objects"));
    Git git = Git::create(places.git, folder, repository.formats, borrowed);
    const Fd made = open_folder(folder);
    for (const char* name : {"refs", "packed-refs", "reftable", "logs/refs/stash", "shallow"})
        copy_tree(layer.root.get(), join_path(common, name), made.get(), name);
    if (own == common) {
        copy_own_state(layer, own, made.get(), "");
        return git;
    }
    copy_own_state(layer, own, made.get(), "worktrees/own");
    write_file(made.get(), "worktrees/own/commondir", "../..\n");
    return git.with("GIT_DIR=" + folder + "/worktrees/own");
}

std::map<std::string, std::string> parse_refs(std::string_view listing) {
    std::map<std::string, std::string> refs;
    for (const std::string_view line : split_at(listing, '\n')) {
        // git lists whatever name stands in packed-refs, though it makes no ref outside "refs".
        if (line.starts_with("refs/"))
            refs.emplace(line.substr(0, line.find(' ')), line.substr(line.find(' ') + 1));
    }
    return refs;
}

std::optional<Tip> tip_of(const std::string& ref, const std::string& id) {
    const std::string kind(split_at(ref, '/').at(1));
    if ((kind == "heads" || kind == "tags" || kind == "notes") && ref != "refs/" + kind)
        return Tip{kind, path_below(ref, "refs/" + kind), id};
    if (!ref.starts_with("refs/") || std::ranges::count(passing_kinds, kind) != 0) return std::nullopt;
    return Tip{"", path_below(ref, "refs"), id};
}

std::map<std::string, std::string> read_refs(const Git& git) {
    auto refs = parse_refs(git.run({"for-each-ref", "--format=%(refname) %(objectname)"}));
    if (!refs.contains("refs/stash")) return refs;
    const std::string stashed = git.attempt({"rev-list", "--walk-reflogs", "refs/stash"}).output;
    for (const std::string_view id : split_at(stashed, '\n'))
        refs.emplace(std::string(stash_entry).append(id), id);
    return refs;
}

Commits::Commits(const Places& places, const Baseline& baseline, std::size_t number, const Layer& layer)
    : repository(number) {
    const Repository& before = baseline.repositories.at(number);
    head = start_ = before.head;
    const auto first = std::ranges::find(baseline.repositories, before.common_dir, &Repository::common_dir);
    shares_refs = &*first != &before;
    for (const auto& [name, id] : before.refs) known_ += '^' + id + '\n';
    if (!before.head.empty()) known_ += '^' + before.head + '\n';
    try {
        const std::optional<Git> agents = open_agents_repository(places, baseline, before, layer);
        if (!agents) return;
        find_outside_trees(baseline, layer);
        find_tips(*agents, before);
        if (tips.empty()) return;
        make_checked(places, baseline);
        check_objects(*agents, before);
        find_paths(baseline);
    } catch (const Trouble& trouble) {
        if (trouble.outcome == Outcome::no_room) throw;
        faults["every branch"] = trouble.message;
        tips.clear();
        head = before.head;
    }
}

void Commits::find_tips(const Git& agents, const Repository& before) {
    Job asking = agents.start({"rev-parse", "--quiet", "--verify", "HEAD^{commit}"});
    const std::map<std::string, std::string> refs = read_refs(agents);
    head = first_line(asking.wait().output);
    for (const auto& [ref, id] : refs) {
        const auto earlier = before.refs.find(ref);
        if (earlier != before.refs.end() && earlier->second == id) continue;
        if (const auto tip = tip_of(ref, id)) tips.push_back(*tip);
        if (ref.starts_with(stash_entry))
            tips.push_back({"heads", unused_name(tips, "stash-" + id.substr(0, 8)), id});
    }
    const auto is_head = [this](const auto& ref) { return ref.second == head; };
    if (!head.empty() && head != before.head && std::ranges::none_of(refs, is_head))
        tips.push_back({"heads",
                        unused_name(tips, "detached" + (shares_refs ? '-' + std::to_string(repository) : "")),
                        head, true});
    if (shares_refs) return;
    for (const auto& [ref, id] : before.refs) {
        if (lies_in(ref, "refs/heads") && !refs.contains(ref))
            dropped.push_back(path_below(ref, "refs/heads"));
    }
}

std::string Commits::range(const Words& ids) const {
    std::string lines;
    for (const std::string& id : ids) lines += id + '\n';
    return lines + known_;
}

std::string Commits::range() const {
    Words ids;
    for (const Tip& tip : tips) ids.push_back(tip.id);
    if (!head.empty() && head != start_) ids.push_back(head);
    return range(ids);
}

void Commits::find_outside_trees(const Baseline& baseline, const Layer& layer) {
    const std::string trees = baseline.in_layer(baseline.repositories[repository].common_dir) + "/worktrees";
    for (const auto& [name, entry] : list_beneath(layer.root.get(), trees).value_or(Listing())) {
        const Fd pointer =
            open_beneath(layer.root.get(), join_path(trees, name) + "/gitdir", O_RDONLY | O_NONBLOCK);
        const std::string folder(parent_of(first_line(read_all(pointer.get(), PATH_MAX).value_or(""))));
        const bool is_ours = lies_in(folder, baseline.project) || lies_in(baseline.project, folder);
        if (folder.starts_with('/') && !is_ours && !shares_refs) outside_trees.push_back(folder);
    }
}

void Commits::make_checked(const Places& places, const Baseline& baseline) {
    const Repository& before = baseline.repositories[repository];
    const std::string folder = places.fresh("checked");
    checked_ = Git::create(places.git, folder, before.formats + "[core]\nfsync = none\n",
                           places.stores_of(baseline, before));
    objects_ = folder + "/objects";
    const Fd made = open_folder(folder);
    std::ignore =
        copy_file(open_folder(places.index_folder(repository)).get(), "shallow", made.get(), "shallow");

    // The operator may have pruned some of the old tips since.
    std::erase(known_, '^');
    const std::string there = checked_->run({"cat-file", "--batch-check=^%(objectname)"}, known_);
    known_.clear();
    for (const std::string_view line : split_at(there, '\n')) {
        if (line.starts_with('^')) known_.append(line).append("\n");
    }
}

// A loose object can lie about its name. One that has gone through a pack cannot. Empty if all came through.
std::string Commits::fault_in(const Git& agents, const std::string& wanted) const {
    try {
        const Fd pack = create_file(open_folder(objects_).get(), "incoming");
        agents
            .start({"pack-objects", "--revs", "--stdout", "--quiet", "--window=0"}, memory_file(wanted).get(),
                   pack.get())
            .finish();
        check(::lseek(pack.get(), 0, SEEK_SET) == 0, "the agent's commits");
        checked_->start({"index-pack", "--stdin", "--strict"}, pack.get()).finish();
        checked_->run({"rev-list", "--objects", "--quiet", "--stdin"}, wanted);
        return {};
    } catch (const Trouble& trouble) {
        if (trouble.outcome == Outcome::no_room) throw;
        return trouble.message;
    }
}

// One bad ref must not cost the others.
void Commits::check_objects(const Git& agents, const Repository& before) {
    if (fault_in(agents, range()).empty()) return;
    for (const Tip& tip : std::exchange(tips, {})) {
        const std::string why = fault_in(agents, range({tip.id}));
        if (why.empty()) tips.push_back(tip);
        if (!why.empty()) faults[tip.name] = why;
    }
    if (!head.empty() && !fault_in(agents, range({head})).empty()) head = before.head;
}

void Commits::find_paths(const Baseline& baseline) {
    if (tips.empty()) return;
    const std::string commits = checked_->run({"rev-list", "--stdin"}, range());
    count = std::ranges::count(commits, '\n');
    // A merge is compared with each parent, or it could bring back an old version unseen.
    const std::string listing = checked_->run({"diff-tree", "--stdin", "-r", "-m", "--root", "--no-commit-id",
                                               "--no-renames", "--name-status", "-z"},
                                              commits);
    const std::vector<std::string_view> fields = split_at(listing, '\0');
    for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
        const std::string path = baseline.to_project(baseline.repositories[repository], fields[i + 1]);
        changed.insert(path);
        if (fields[i] == "D") deleted.insert(path);
    }
}

}  // namespace cordon::workspace
