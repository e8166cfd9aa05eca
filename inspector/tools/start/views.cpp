#include "inspector/tools/start/views.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "common/files/secret_names.hpp"
#include "common/text/printable.hpp"
#include "inspector/config/config.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/tools/init/needs.hpp"
#include "inspector/tools/profile/variables.hpp"

namespace cordon::inspector::start {
namespace {

// Each is a mount, which the start must wait for.
constexpr std::size_t max_views = 200;
constexpr std::size_t max_files_in_a_folder = 50'000;

std::vector<fs::path> sorted_entries(const fs::path& folder) {
    std::error_code unreadable;
    std::vector<fs::path> entries(fs::directory_iterator(folder, unreadable), fs::directory_iterator{});
    std::ranges::sort(entries);
    return entries;
}

// A clone's settings can hold the token of its remote.
bool has_secrets_name(const fs::path& path) {
    const std::string name = path.filename();
    return is_secrets_name(name) || is_secrets_name(name.substr(1)) || name == ".git" ||
           name == "auth.json" || name == "token.json" || name == ".ssh" || name == ".aws" ||
           name == ".gnupg";
}

}  // namespace

std::vector<fs::path> matches(const fs::path& folder, const std::string& pattern) {
    std::vector<fs::path> found{folder};
    for (const fs::path& part : fs::path(pattern)) {
        std::vector<fs::path> next;
        for (const fs::path& above : found) {
            if (!part.string().contains('*')) {
                next.push_back(above / part);
                continue;
            }
            for (const fs::path& entry : sorted_entries(above)) {
                if (::fnmatch(part.c_str(), entry.filename().c_str(), 0) == 0) next.push_back(entry);
            }
        }
        found = std::move(next);
    }
    std::erase_if(found, [](const fs::path& path) { return ::access(path.c_str(), F_OK) != 0; });
    return found;
}

Views::Views(fs::path project) : project_(std::move(project)) {
    std::error_code absent;
    home_ = fs::weakly_canonical(fs::path("/") / environment_value("HOME"), absent);
}

void Views::show(const fs::path& path) {
    if (is_system_path(path) || is_within(path, project_)) return;
    std::error_code absent;
    const fs::path real = fs::canonical(path, absent);
    if (absent || is_within(home_, real) || is_within(project_, path) || is_within(project_, real))
        return leave_out_file(path);
    sources_[path] = path;
}

bool Views::shows(const fs::path& path) const {
    return is_system_path(path) || is_within(path, project_) ||
           std::ranges::any_of(sources_, [&path](const auto& view) { return is_within(path, view.first); });
}

void Views::keep_back(const fs::path& file) {
    std::error_code absent;
    kept_back_.push_back(fs::weakly_canonical(file, absent));
}

bool Views::is_secret(const fs::path& real) const {
    const auto holds = [&real](const fs::path& kept) { return is_within(kept, real); };
    return has_secrets_name(real) || has_secrets_name(real.parent_path()) || is_within(home_, real) ||
           std::ranges::any_of(kept_back_, holds);
}

// A link that leads out of the folder would lead nowhere in the sandbox.
bool Views::can_show_whole(const fs::path& folder) const {
    std::error_code error;
    std::size_t count = 0;
    for (fs::recursive_directory_iterator each(folder, error), end; each != end; each.increment(error)) {
        if (++count > max_files_in_a_folder || has_secrets_name(each->path())) return false;
        if (!each->is_symlink(error)) continue;
        const fs::path target = fs::read_symlink(each->path(), error);
        if (target.is_absolute() ||
            !is_within((each->path().parent_path() / target).lexically_normal(), folder))
            return false;
    }
    return !error;
}

void Views::bring(const fs::path& path, const fs::path& name) {
    bring_within(path, name, {});
}

// `above` holds the folders that led here, since links can lead in a circle.
void Views::bring_within(const fs::path& path, const fs::path& name, std::set<fs::path> above) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (error || path.filename() == ".git" || !above.insert(real).second) return;
    const bool folder = fs::is_directory(real, error);
    if (has_secrets_name(path) || is_secret(real) || sources_.size() >= max_views ||
        (!folder && !fs::is_regular_file(real, error)) || ::access(real.c_str(), R_OK) != 0 ||
        printable(real.string() + name.string()) != real.string() + name.string())
        return leave_out_file(path);
    if (!folder || can_show_whole(real)) {
        sources_[sandbox_home / name] = real;
        return;
    }
    for (const fs::path& entry : sorted_entries(path)) bring_within(entry, name / entry.filename(), above);
}

void Views::leave_out(const std::string& what) {
    if (std::ranges::count(left_out_, what) == 0) left_out_.push_back(what);
}

std::string Views::short_name(const fs::path& path) const {
    return is_within(path, home_) ? "~" / path.lexically_relative(home_) : path;
}

json::Value Views::table() const {
    json::Value table = json::Object{};
    fs::path outer;
    for (const auto& [target, source] : sources_) {
        if (is_within(target, outer)) continue;
        outer = target;
        table.set(target.string(), source.string());
    }
    return table;
}

}  // namespace cordon::inspector::start
