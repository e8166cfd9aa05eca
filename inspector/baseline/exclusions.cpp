#include "inspector/baseline/exclusions.hpp"

#include <fmt/core.h>

#include <vector>

#include "common/files/patterns.hpp"
#include "inspector/config/shared_files.hpp"

namespace cordon::inspector {
namespace {

// Naming a folder inside an excluded one, or the file itself, must not get round a pattern.
bool lies_in_excluded(const Patterns& patterns, const fs::path& path) {
    return patterns.covers(path.relative_path().string(), fs::is_directory(path));
}

std::optional<fs::path> first_excluded(const Patterns& patterns, const fs::path& shown) {
    if (lies_in_excluded(patterns, shown)) return shown;
    if (!fs::is_directory(shown) || holds_only_programs(shown)) return std::nullopt;
    // A folder that this account cannot list is closed to its sandboxes too.
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(shown, fs::directory_options::skip_permission_denied)) {
        const std::string inside = entry.path().native().substr(shown.native().size() + 1);
        if (patterns.verdict(inside, !entry.is_symlink() && entry.is_directory()).value_or(false))
            return entry.path();
    }
    return std::nullopt;
}

}  // namespace

void apply_exclusions(const Baseline& baseline, Config& config) {
    if (baseline.exclude.empty()) return;
    // The last pattern that matches decides, so no "!" of the configuration can undo these.
    Workspace& workspace = config.workspace;
    for (const std::string& pattern : baseline.exclude) {
        std::erase(workspace.exclude, pattern);
        workspace.exclude.push_back(pattern);
    }

    const Patterns patterns(baseline.exclude);
    const auto forbid = [&baseline](const fs::path& file, const std::string& origin) {
        baseline.forbid("exclude", fmt::format("the baseline excludes {}, and {} would show it; move it, or "
                                               "show another folder",
                                               file.string(), origin));
    };
    if (!workspace.path.empty() && lies_in_excluded(patterns, workspace.path))
        forbid(workspace.path, workspace.origin);
    for (const Grant& grant : all_grants(config)) {
        if (const auto file = first_excluded(patterns, grant.source)) forbid(*file, grant.origin);
    }
}

}  // namespace cordon::inspector
