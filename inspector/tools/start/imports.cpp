#include "inspector/tools/start/imports.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <deque>
#include <set>
#include <sstream>

#include "common/sys/fd.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector::start {
namespace {

constexpr std::size_t max_instructions = 4 << 20;

struct Import {
    fs::path file, name;  // On the host, and from the agent's HOME.
};

Import locate(const std::string& path, const Import& importer, const Views& views) {
    if (path.starts_with("~/"))
        return {views.home() / path.substr(2), fs::path(path.substr(2)).lexically_normal()};
    // A file that is a link into a folder of dotfiles may mean its neighbours there.
    std::error_code absent;
    fs::path file = (importer.file.parent_path() / path).lexically_normal();
    if (!fs::exists(file, absent)) file = fs::canonical(importer.file, absent).parent_path() / path;
    return {file, (importer.name.parent_path() / path).lexically_normal()};
}

}  // namespace

Strings imports_in(const std::string& markdown) {
    Strings paths;
    std::istringstream lines(markdown.starts_with("\xef\xbb\xbf") ? markdown.substr(3) : markdown);
    bool fenced = false;
    for (std::string line; std::getline(lines, line);) {
        std::istringstream words(line);
        for (std::string word; words >> word;) {
            if (word.starts_with("```") && word.find('`', word.find_first_not_of('`')) == word.npos)
                fenced = !fenced;
            if (fenced || !word.starts_with('@')) continue;
            for (std::string more; word.ends_with('\\') && words >> more; word += more) word.back() = ' ';
            word.resize(std::min(word.find('#'), word.find_last_not_of(".,;:)") + 1));
            if (word.size() > 1) paths.push_back(word.substr(1));
        }
    }
    return paths;
}

void bring_imports(const fs::path& file, const fs::path& name, Views& views) {
    std::set<fs::path> seen;
    for (std::deque<Import> unread{{file, name}}; !unread.empty(); unread.pop_front()) {
        const Import& importer = unread.front();
        std::error_code absent;
        const fs::path real = fs::canonical(importer.file, absent);
        if (!fs::is_regular_file(real, absent) || !seen.insert(real).second) continue;
        // An agent may have written what is in the project, and must not choose what its next run is shown.
        const bool is_users_own = !is_within(real, views.project());
        for (const std::string& path : imports_in(read_file(AT_FDCWD, real, max_instructions).value_or(""))) {
            const Import found = locate(path, importer, views);
            if (!fs::is_regular_file(found.file, absent)) continue;
            const bool in_home = found.name.is_relative() && *found.name.begin() != "..";
            if (is_users_own && in_home && found.name.extension() == ".md") {
                views.bring(found.file, found.name);
                if (views.shows(sandbox_home / found.name)) unread.push_back(found);
            } else if (in_home || !views.shows(found.file)) {
                views.leave_out(fmt::format("{} (imported by {})", views.short_name(found.file),
                                            importer.name.filename().string()));
            }
        }
    }
}

}  // namespace cordon::inspector::start
