// Which paths the agent touched. Their versions are in versions.cpp.
#include "bridge/workspace/work.hpp"

#include <fcntl.h>

#include <algorithm>

#include "bridge/workspace/commits.hpp"

namespace cordon::workspace {
namespace {

constexpr std::string_view submodule_mode = "160000";
constexpr std::uint64_t page_size = 4096;

template <typename Map>
auto inside(const Map& map, const std::string& folder) {
    return std::ranges::subrange(map.lower_bound(folder + '/'),
                                 map.lower_bound(folder + static_cast<char>('/' + 1)));
}

// git cannot be asked about a folder that the host lacks, so it is asked about a file that nobody names in
// it.
std::string any_file_in(std::string_view folder) {
    return join_path(folder, "cordon-probe");
}

// The first folder above `path` that is ignored whole, with its slash. Empty if there is none.
std::string outermost(const Paths& ignored, const std::string& path) {
    for (std::size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
        if (ignored.contains(any_file_in(path.substr(0, end)))) return path.substr(0, end + 1);
    }
    return {};
}

}  // namespace

Work::Work(const Places& its_places, const Baseline& its_baseline, const Layer& its_layer,
           std::int64_t cut_from)
    : places(its_places),
      baseline(its_baseline),
      layer(its_layer),
      host(open_folder(places.view + baseline.project)) {
    Paths known_repositories;
    for (const Repository& each : baseline.repositories) {
        if (!each.git_dir.empty()) known_repositories.insert(baseline.to_project(each, ".git"));
    }
    std::vector<std::pair<std::string, const Item*>> items;
    for (const auto& [name, item] : inside(layer.items, store::project)) {
        std::string path = path_below(name, store::project);
        if (!has_reserved_name(path)) {
            if (item.kind != Item::Kind::folder) items.emplace_back(std::move(path), &item);
        } else if (!has_reserved_name(parent_of(path)) && !known_repositories.contains(path) &&
                   item.kind != Item::Kind::removed) {
            // A repository that the agent made has its settings and hooks. Its files are work like any other.
            ignored[path] = path;
        }
    }
    if (items.empty()) return;
    read_indexes();
    Paths fresh;
    for (const auto& [path, item] : items) sort_item(path, *item, fresh);
    sort_fresh(fresh);
    hold_back_if_cut_short(cut_from);
}

void Work::read_indexes() {
    for (std::size_t number = 0; number < baseline.repositories.size(); ++number) {
        const Repository& repository = baseline.repositories[number];
        if (repository.git_dir.empty()) continue;
        const std::string listing = places.at_baseline(baseline, number).run({"ls-files", "--stage", "-z"});
        for (const std::string_view line : split_at(listing, '\0')) {
            auto [name, version] = parse_listed(line, 1);
            std::string path = baseline.to_project(repository, name);
            if (version.mode_digits() == submodule_mode || baseline.exceptions.contains(path) ||
                baseline.hides(path))
                continue;
            tracked_.emplace_hint(tracked_.end(), std::move(path), Tracked{number, std::move(version)});
        }
    }
}

bool Work::had(const std::string& path) const {
    const auto exception = baseline.exceptions.find(path);
    if (exception != baseline.exceptions.end()) return exception->second.kind != Exception::Kind::absent;
    return tracked_.contains(path);
}

bool Work::had_inside(const std::string& folder) const {
    return !inside(tracked_, folder).empty() || !inside(baseline.exceptions, folder).empty();
}

const Item* Work::written(const std::string& path) const {
    const Item* item = layer.find(join_path(store::project, path));
    return item != nullptr && item->has_content() ? item : nullptr;
}

bool Work::covers(const std::string& path) const {
    if (layer.find(join_path(store::project, path)) != nullptr) return true;
    for (std::string_view folder = parent_of(path); !folder.empty(); folder = parent_of(folder)) {
        const Item* item = layer.find(join_path(store::project, folder));
        if (item == nullptr) continue;
        if (!item->fault().empty()) return false;
        if (item->kind != Item::Kind::folder || had(std::string(folder))) return true;
    }
    return false;
}

Paths Work::usual_paths(const Versions& applied) const {
    Paths paths = touched;
    for (const auto& [path, version] : applied) {
        const bool on_request =
            (ignored.contains(path) && written(path) != nullptr) || left_out.contains(path);
        if (!on_request) paths.insert(path);
    }
    return paths;
}

void Work::sort_item(const std::string& path, const Item& item, Paths& fresh) {
    if (!item.fault().empty()) {
        left_out[path] = item.fault();
        return;
    }
    const std::size_t before = touched.size();
    touch_inside(path);
    if (had(path)) touched.insert(path);
    if (touched.size() > before && !item.has_content()) return;
    // Whatever else it removed was ignored or hidden, and stays on the host.
    if (item.kind == Item::Kind::removed && stat_beneath(host.get(), path)) ignored[path] = path;
    if (item.has_content() && !had(path)) fresh.insert(path);
    // A folder in the place of a file hides that file, whether or not it is marked as new.
    for (std::string_view folder = parent_of(path); !folder.empty(); folder = parent_of(folder)) {
        if (had(std::string(folder))) touched.emplace(folder);
    }
}

void Work::touch_inside(const std::string& folder) {
    const auto touch = [this](const std::string& path) {
        if (had(path) && covers(path)) touched.insert(path);
    };
    for (const auto& [path, each] : inside(tracked_, folder)) touch(path);
    for (const auto& [path, each] : inside(baseline.exceptions, folder)) touch(path);
}

// By the project's rules, which the agent's edits do not change. What it has told git to keep is kept.
void Work::sort_fresh(const Paths& fresh) {
    Paths asked = fresh;
    for (const std::string& path : fresh) {
        std::string_view folder = parent_of(path);
        while (!folder.empty() && asked.insert(any_file_in(folder)).second) folder = parent_of(folder);
    }
    Paths by_rules = ignored_among(asked);
    Paths caches;
    for (const std::string& path : fresh) {
        if (last_name(path) == ".gitignore" && is_cache(std::string(parent_of(path))))
            caches.insert(any_file_in(parent_of(path)));
    }
    by_rules.insert(caches.begin(), caches.end());
    const Paths staged = by_rules.empty() ? Paths() : staged_by_agent();
    for (const std::string& path : fresh) {
        const std::string folder = outermost(by_rules, path);
        const bool unwanted = by_rules.contains(path) || !outermost(caches, path).empty();
        if ((unwanted && !staged.contains(path)) || baseline.hides(path)) {
            ignored[path] = folder.empty() ? path : folder;
        } else {
            touched.insert(path);
        }
    }
    keep_moved_files();
}

// Tools such as pytest and venv make a folder, and a .gitignore in it that takes all of it.
bool Work::is_cache(const std::string& folder) const {
    if (folder.empty() || had_inside(folder)) return false;
    const Fd file = open_beneath(layer.root.get(), join_path(store::project, folder) + "/.gitignore",
                                 O_RDONLY | O_NONBLOCK);
    const std::string rules = '\n' + read_all(file.get(), 4096).value_or("") + '\n';
    return rules.contains("\n*\n") && !rules.contains("\n!");
}

// Where most of an ignored folder's new files have the names of files that are gone, the agent has moved
// those there. To apply only the deletions would leave the project without them.
void Work::keep_moved_files() {
    std::set<std::string_view> gone;
    for (const std::string& path : touched) {
        if (written(path) == nullptr) gone.insert(last_name(path));
    }
    const auto has_moved = [&](const std::string& path) {
        return written(path) != nullptr && gone.contains(last_name(path)) && !baseline.hides(path) &&
               !stat_beneath(host.get(), path);
    };
    std::map<std::string, std::int64_t> lead;
    for (const auto& [path, group] : ignored) lead[group] += has_moved(path) ? 1 : -1;
    Paths moved;
    for (const auto& [path, group] : ignored) {
        if (has_moved(path) && lead[group] >= 0) moved.insert(path);
    }
    for (const std::string& path : moved) ignored.erase(path);
    touched.merge(moved);
}

Paths Work::ignored_among(const Paths& paths) const {
    std::map<std::size_t, std::string> questions;
    for (const std::string& path : paths) {
        // git refuses to answer for a path that leads through a link.
        if (!open_beneath(host.get(), parent_of(path), O_PATH) && errno == ELOOP) continue;
        const std::size_t number = baseline.repository_of(path);
        questions[number] += "./" + baseline.to_repository(baseline.repositories[number], path) + '\0';
    }
    Paths found;
    for (const auto& [number, question] : questions) {
        const Job::Result answer = places.at_baseline(baseline, number)
                                       .attempt({"check-ignore", "--no-index", "-z", "--stdin"}, question);
        if (answer.status > 1) throw Trouble{"git: " + first_line(answer.errors)};
        for (const std::string_view path : split_at(answer.output, '\0'))
            found.insert(baseline.to_project(baseline.repositories[number], path.substr(2)));
    }
    return found;
}

Paths Work::staged_by_agent() const {
    Paths staged;
    for (const Repository& repository : baseline.repositories) {
        const std::optional<Git> agents = open_agents_repository(places, baseline, repository, layer);
        const std::string listing = agents ? agents->attempt({"ls-files", "-z"}).output : "";
        for (const std::string_view name : split_at(listing, '\0')) {
            std::string path = baseline.to_project(repository, name);
            if (!tracked_.contains(path)) staged.insert(std::move(path));
        }
    }
    return staged;
}

void Work::hold_back_if_cut_short(std::int64_t cut_from) {
    // Memory refuses a write at the end of a page. On disk the agent was ended wherever it had got to.
    for (const std::string& path : touched) {
        const Item* item = written(path);
        if (item == nullptr || item->kind != Item::Kind::file) continue;
        const auto earlier = baseline.maybe_cut_short.find(path);
        const bool still = earlier != baseline.maybe_cut_short.end() && earlier->second == item->modified;
        const bool now =
            cut_from != 0 && item->changed >= cut_from && (!layer.in_memory || item->size % page_size == 0);
        if (still || now) left_out[path] = "a lack of room may have cut it short";
    }
    if (left_out.empty()) return;
    // What was removed may be what was left out, under its old name.
    for (const std::string& path : touched) {
        if (written(path) == nullptr) left_out.try_emplace(path, "it may have moved to what was left out");
    }
    for (const auto& [path, why] : left_out) touched.erase(path);
}

}  // namespace cordon::workspace
