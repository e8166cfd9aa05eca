#include "bridge/workspace/surveyor/discover.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "bridge/workspace/commits.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::workspace {
namespace {

std::string canonical(const std::string& folder, const std::string& path) {
    std::error_code absent;
    return path.empty() ? ""
                        : std::filesystem::canonical(std::filesystem::path(folder) / path, absent).string();
}

std::string text_at(const std::string& path) {
    return read_file(AT_FDCWD, path, 1 << 20).value_or("");
}

// Whether a git folder outside its working tree says that it belongs to that tree.
bool points_back(const Repository& found, const Settings& settings) {
    if (lies_in(found.common_dir, found.work_tree)) return true;
    if (found.git_dir != found.common_dir) {
        const std::string link = first_line(text_at(found.git_dir + "/gitdir"));
        return lies_in(found.git_dir, found.common_dir) &&
               canonical(found.git_dir, std::string(parent_of(link))) == found.work_tree;
    }
    if (!settings["core.worktree"].empty())
        return canonical(found.git_dir, settings["core.worktree"]) == found.work_tree;
    // `git init --separate-git-dir` leaves no pointer. Such a folder is not bare, and has no tree around it.
    return last_name(found.git_dir) != ".git" && settings["core.bare"] == "false";
}

class Discovery {
public:
    Discovery(const Places& places, Baseline& baseline) : places_(places), baseline_(baseline) {}

    void add(const std::string& folder);

    Discovered found;

private:
    [[nodiscard]] bool locate(const std::string& folder, Repository& repository);
    [[nodiscard]] bool covers_project(const Git& git, const Repository& repository) const;
    [[nodiscard]] bool can_be_shown(const Repository& repository, const Settings& settings);
    void add_obeyed(const Repository& repository, const Settings& settings);
    void add_stores(Repository& repository, const std::string& objects);
    [[nodiscard]] bool needs(const Repository& repository, const std::string& objects) const;

    const Places& places_;
    Baseline& baseline_;
};

bool Discovery::locate(const std::string& folder, Repository& repository) {
    const Job::Result answer = Git::as_operator(places_.git, folder)
                                   .attempt({"rev-parse", "--path-format=absolute", "--show-toplevel",
                                             "--git-dir", "--git-common-dir", "--quiet", "--verify", "HEAD"});
    const std::vector<std::string_view> lines = split_at(answer.output, '\n');
    if (lines.size() < 3 || lines.size() > 4) {
        if (!answer.errors.contains("not a git repository"))
            found.notices.push_back("git does not work in " + folder + ": " + first_line(answer.errors));
        return false;
    }
    repository.work_tree = canonical("/", std::string(lines[0]));
    repository.git_dir = canonical("/", std::string(lines[1]));
    repository.common_dir = canonical("/", std::string(lines[2]));
    repository.head = lines.size() == 4 ? lines[3] : "";
    if (repository.work_tree == folder) return true;
    // A project's own settings may name any working tree, but only a repository above it may hold it.
    const bool has_own = ::access((folder + "/.git").c_str(), F_OK) == 0;
    return !has_own && folder == baseline_.project && lies_in(folder, repository.work_tree);
}

// A repository of dotfiles lies around every project in HOME, and has nothing to do with any of them.
bool Discovery::covers_project(const Git& git, const Repository& repository) const {
    if (lies_in(repository.work_tree, baseline_.project) || !git.run({"ls-files", "-z"}).empty()) return true;
    const char* home = std::getenv("HOME");
    const bool holds_home = home != nullptr && lies_in(canonical("/", home), repository.work_tree);
    return !holds_home && git.attempt({"check-ignore", "--quiet", "."}).status != 0;
}

bool Discovery::can_be_shown(const Repository& repository, const Settings& settings) {
    const auto is_inside = [this](const std::string& folder) {
        return lies_in(folder, baseline_.project) ||
               (!baseline_.outside.empty() && lies_in(folder, baseline_.outside));
    };
    if (is_inside(repository.common_dir)) return lies_in(repository.git_dir, repository.common_dir);
    if (baseline_.repositories.empty() &&
        (points_back(repository, settings) || MUTATED(foreign_repository))) {
        baseline_.outside = repository.common_dir;
        return true;
    }
    found.notices.push_back(repository.work_tree +
                            " names a repository that is not its own, so git does not work there");
    return false;
}

// A folder that the repository really borrows from has one of the commits that its refs name.
bool Discovery::needs(const Repository& repository, const std::string& objects) const {
    std::string ids = repository.head + '\n';
    for (const auto& [name, id] : repository.refs) ids += id + '\n';
    const Git probe = Git::create(places_.git, places_.fresh("probe"), repository.formats, {objects});
    return probe.attempt({"cat-file", "--batch-check=%(objecttype)"}, ids).output.contains("commit\n");
}

void Discovery::add_stores(Repository& repository, const std::string& objects) {
    const std::string source = canonical("/", objects);
    std::vector<Store>& stores = baseline_.stores;
    const auto number =
        static_cast<std::size_t>(std::ranges::find(stores, source, &Store::source) - stores.begin());
    if (source.empty() || std::ranges::count(repository.stores, number) != 0) return;
    if (!lies_in(source, repository.common_dir) && !needs(repository, source) && !MUTATED(foreign_repository))
        return found.notices.push_back("the repository borrows from " + source +
                                       ", which has none of its commits");
    // One that is borrowed keeps its path, which the borrower's own list has.
    const bool own = repository.stores.empty() || lies_in(source, baseline_.project);
    if (number == stores.size())
        stores.push_back(
            {source, own ? join_path(shown_objects, std::to_string(number) + "/objects") : source});
    repository.stores.push_back(number);
    const std::string list = text_at(source + "/info/alternates");
    for (const std::string_view line : split_at(list, '\n')) {
        if (!line.starts_with('#')) add_stores(repository, canonical(source, std::string(line)));
    }
}

// Through these, a file of the project's would be a hook or a setting of its repository.
void Discovery::add_obeyed(const Repository& repository, const Settings& settings) {
    namespace fs = std::filesystem;
    const auto note = [this](const fs::path& path) {
        std::error_code absent;
        for (const fs::path& form : {path.lexically_normal(), fs::weakly_canonical(path, absent)}) {
            std::string whole = form;
            if (whole.ends_with('/')) whole.pop_back();
            if (lies_in(whole, baseline_.project) && whole != baseline_.project)
                baseline_.obeyed.insert(path_below(whole, baseline_.project));
        }
    };
    std::set<std::string> obeyed = settings.obeyed;
    obeyed.insert(repository.common_dir + "/hooks");
    for (const std::string& name : obeyed) {
        const fs::path path = fs::path(repository.work_tree) / name;
        note(path);
        std::error_code no_folder;
        for (const fs::directory_entry& hook : fs::directory_iterator(path, no_folder)) {
            if (hook.is_symlink(no_folder)) note(hook.path());
        }
    }
    for (const std::string& word : settings.maybe_run) {
        std::error_code absent;
        if (fs::is_regular_file(fs::path(repository.work_tree) / word, absent))
            note(fs::path(repository.work_tree) / word);
    }
}

void Discovery::add(const std::string& folder) {
    Repository repository;
    const Git anywhere = Git::as_operator(places_.git, folder);
    if (locate(folder, repository) && covers_project(anywhere, repository)) {
        // With its folder spelled out, git names the files of its settings in full.
        const Git git = anywhere.with("GIT_DIR=" + repository.git_dir);
        Settings settings(git, repository.common_dir);
        if (can_be_shown(repository, settings)) {
            repository.formats = settings.formats();
            repository.refs = read_refs(git);
            add_obeyed(repository, settings);
            add_stores(repository, repository.common_dir + "/objects");
            baseline_.repositories.push_back(std::move(repository));
            return found.settings.push_back(std::move(settings));
        }
    }
    baseline_.repositories.push_back({.work_tree = folder});
    found.settings.emplace_back(Git::as_operator(places_.git, "/"), "");
}

}  // namespace

Discovered discover(const Places& places, const Words& with_git, Baseline& baseline) {
    Discovery discovery(places, baseline);
    discovery.add(baseline.project);
    for (const std::string& folder : with_git) {
        if (!folder.empty()) discovery.add(join_path(baseline.project, folder));
    }
    return std::move(discovery.found);
}

}  // namespace cordon::workspace
