// Points out likely secrets in a project, by name. It is advice, and no control depends on it.
#include <fcntl.h>
#include <fmt/core.h>

#include <deque>

#include "common/files/patterns.hpp"
#include "common/files/tree.hpp"
#include "inspector/config/secret_names.hpp"
#include "inspector/config/workspace.hpp"

namespace cordon::inspector {
namespace {

// Other people's code, which is large and full of sample keys.
constexpr std::string_view skipped_folders = ".git\nnode_modules\n.venv\nvenv\nsite-packages\nvendor\ntarget";

// The search goes level by level and stops here, so that it does not delay the start on a large project.
constexpr std::size_t names_to_search = 5000;
constexpr std::size_t names_to_show = 5;

std::vector<std::string> search_for_secrets(int project, const Patterns& excluded) {
    const Patterns secrets = Patterns::parse(secret_names);
    const Patterns skipped = Patterns::parse(skipped_folders);
    std::vector<std::string> found;
    std::size_t searched = 0;
    for (std::deque<std::string> folders{""}; !folders.empty() && searched < names_to_search;
         folders.pop_front()) {
        for (const auto& [name, entry] : list_beneath(project, folders.front()).value_or(Listing())) {
            ++searched;
            const std::string path = join_path(folders.front(), name);
            if (excluded.verdict(path, entry.is_folder()).value_or(false)) continue;
            if (entry.is_folder() && !skipped.covers(name, true)) folders.push_back(path);
            if (entry.type == DT_REG && secrets.covers(name, false)) found.push_back(path);
        }
    }
    return found;
}

// As in "url = https://name:token@host/project", or the header that CI services add.
bool holds_a_login(const fs::path& git_config) {
    std::error_code absent;
    if (!fs::is_regular_file(git_config, absent)) return false;
    const std::string text = ascii_lower(read_file(AT_FDCWD, git_config, 1 << 20).value_or(""));
    for (const std::string_view line : split_at(text, '\n')) {
        const std::vector<std::string_view> parts = split_at(line, '/');
        if (line.contains("= http") && parts.size() > 2 && parts[2].contains('@')) return true;
        if (line.contains("authorization:")) return true;
    }
    return false;
}

}  // namespace

std::string warn_of_secrets(const Workspace& workspace) {
    const Fd project(::open(workspace.path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!project) return {};
    std::vector<std::string> found = search_for_secrets(project.get(), Patterns(workspace.exclude));
    const fs::path repository = workspace.repository.empty() ? workspace.path / ".git" : workspace.repository;
    if (shows(workspace, repository / "config") && holds_a_login(repository / "config"))
        found.insert(found.begin(), ".git/config");
    if (found.empty()) return {};

    std::string names;
    for (std::size_t i = 0; i < std::min(found.size(), names_to_show); ++i)
        names += (i == 0 ? "" : ", ") + found[i];
    if (found.size() > names_to_show) names += fmt::format(" and {} more", found.size() - names_to_show);
    return fmt::format("the agent can read {}, which may hold secrets; workspace.exclude hides files", names);
}

}  // namespace cordon::inspector
