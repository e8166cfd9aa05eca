#include "inspector/config/workspace.hpp"

#include <algorithm>
#include <bit>

#include "common/files/patterns.hpp"
#include "common/files/tree.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/config/aliases.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

// A mount inside the workspace would leave its mount point among the changes, and could show what
// `exclude` hides. A view of the project's own files at their own path is there already.
void drop_views_inside(Config& config) {
    const fs::path& project = config.workspace.path;
    std::erase_if(config.agent.grants, [&project](const Grant& view) {
        if (view.source == view.target && is_within(view.target, project)) return true;
        if (is_within(view.target, project) || is_within(project, view.target)) {
            reject("{}: {} overlaps the workspace {}; show it at another path", view.origin,
                   view.target.string(), project.string());
        }
        return false;
    });
}

void place_workspace(Config& config, const fs::path& folder) {
    Workspace& workspace = config.workspace;
    const auto fail = [&](std::string_view problem) {
        reject("{}: the workspace {} {}", workspace.origin, folder.string(), problem);
    };
    std::error_code error;
    workspace.path = fs::canonical(folder, error);
    if (error) fail("cannot be used (" + error.message() + "); name the project's folder");
    const std::string path = workspace.path;
    if (!fs::is_directory(workspace.path, error)) fail("is not a folder; name the project's folder");
    if (would_hide_the_sandbox(path))
        fail("would hide a part of the sandbox itself; name a project's folder");
    if (std::ranges::count(split_at(path, '/'), ".git") != 0)
        fail("is inside git's own folder; name the project's folder");
    if (printable(path) != path) fail("has a name that is not plain UTF-8; rename it");
    drop_views_inside(config);
    if (workspace.agent_starts_here) config.agent.workdir = workspace.path;
}

// The patterns become the surveyor's arguments and a part of the report, and both have a limit.
constexpr std::string_view exclude_limit = "at most 1000 patterns, of 64 KiB together, are allowed";

bool exceed_the_limit(const std::vector<std::string>& patterns) {
    std::size_t bytes = 0;
    for (const std::string& pattern : patterns) bytes += pattern.size();
    return patterns.size() > 1000 || bytes > (64 << 10);
}

}  // namespace

std::vector<std::string> read_exclude(const Table& table) {
    std::vector<std::string> patterns = table.texts("exclude");
    if (exceed_the_limit(patterns)) table.fail("exclude", std::string(exclude_limit));
    for (const std::string& pattern : patterns) {
        // To git each of these matches nothing, which would show a file that was meant to be hidden.
        const auto names = split_at(pattern, '/');
        if (pattern.empty() || pattern.starts_with('#') || pattern.starts_with("~/") ||
            std::ranges::count(names, ".") != 0 || std::ranges::count(names, "..") != 0) {
            table.fail("exclude", "\"" + pattern +
                                      R"(" can match nothing; write it as in .gitignore: ".env", "/keys/")");
        }
    }
    return patterns;
}

bool would_hide_the_sandbox(const fs::path& path) {
    const Words system{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/proc", "/sys", "/dev", "/.cordon"};
    const auto holds_it = [&path](std::string_view folder) { return is_within(path, folder); };
    if (is_within(path, "/usr/src") || is_within(path, "/usr/local/src")) return false;
    return std::ranges::any_of(system, holds_it) || path == "/etc" || path == "/tmp" || path == "/var/tmp" ||
           path.string().starts_with("/etc/ld.so") || is_within(sandbox_home, path);
}

void read_workspace(const Table& root, Config& config) {
    config.agent_name =
        root.table("agent").text("name", fs::path(config.agent.command.front()).filename().string());
    config.workspace.agent_starts_here = !root.table("agent").has("workdir");
    for (const char* section : {"workspace", "home"}) {
        if (config.docker && root.has(section))
            root.fail(section, R"(Docker has no workspace and no saved HOME; use runtime = "bubblewrap")");
    }
    if (root.has("home")) {
        root.table("home").only({"ceiling", "carry"});
        if (exceed_the_limit(root.table("home").texts("carry")))
            root.table("home").fail("carry", std::string(exclude_limit));
        config.plan.home = read_sink(root.table("home"), "home", config.plan);
    }
    if (!root.has("workspace")) return;
    const Table table = root.table("workspace");
    table.only({"path", "exclude", "include", "ceiling", "trusted", "size", "method"});
    config.plan.workspace = read_sink(table, "workspace", config.plan);
    Workspace& workspace = config.workspace;
    workspace.exclude = read_exclude(table);
    workspace.include = table.texts("include");
    if (exceed_the_limit(workspace.include)) table.fail("include", std::string(exclude_limit));
    if (table.has("size")) workspace.size = table.bytes("size", 0, 1 << 20, std::uint64_t{1} << 40);
    workspace.method = static_cast<Workspace::Method>(table.choice("method", {"auto", "overlay", "copy"}));
    workspace.origin = table.origin("path");
    if (!table.flag("trusted")) config.plan.untrusted_sources.emplace_back("workspace");
    if (table.has("path")) place_workspace(config, table.resolve("path", table.text("path")));
}

void use_workspace(Config& config, const fs::path& folder) {
    if (config.docker) reject(R"(--workspace: Docker has no workspace; use runtime = "bubblewrap")");
    Plan& plan = config.plan;
    if (!plan.workspace) {
        plan.workspace = SinkPlan{.alias = "workspace", .name = "workspace", .ceiling = plan.input_label};
        const Label& input = plan.labels.at(std::countr_zero(plan.input_label));
        for (std::size_t i = 0; i < plan.labels.size(); ++i) {
            if (plan.labels[i].rank < input.rank) plan.workspace->ceiling |= LabelSet{1} << i;
        }
        plan.untrusted_sources.emplace_back("workspace");
        check_aliases(config);
    }
    config.workspace.origin = "--workspace";
    place_workspace(config, folder);
}

void keep_excluding(Workspace& workspace, std::vector<std::string> earlier) {
    // The last pattern that matches decides, so dropping an earlier twin changes nothing.
    for (const std::string& pattern : workspace.exclude) std::erase(earlier, pattern);
    workspace.exclude.insert(workspace.exclude.begin(), earlier.begin(), earlier.end());
    if (exceed_the_limit(workspace.exclude))
        reject("--resume adds that run's `exclude` to this one's, and {}; use fewer", exclude_limit);
}

bool shows(const Workspace& workspace, const fs::path& path) {
    if (!is_within(path, workspace.path)) return false;
    std::error_code absent;
    return path == workspace.path ||
           !Patterns(workspace.exclude)
                .covers(path.lexically_relative(workspace.path).string(), fs::is_directory(path, absent));
}

void check_not_shown(const Workspace& workspace, const fs::path& kept, std::string_view what) {
    std::error_code unreadable;  // Whoever opens it reports that.
    const fs::path real = fs::weakly_canonical(kept, unreadable);
    if (kept.empty() || !shows(workspace, real)) return;
    reject(
        "{}: the workspace {} would show {} ({}) to the agent; name a narrower folder, or add it to "
        "workspace.exclude",
        workspace.origin, workspace.path.string(), what, real.string());
}

}  // namespace cordon::inspector
