#include "inspector/tools/start/host.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/text/failure.hpp"
#include "inspector/admit/launch.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

// With every link resolved. Empty if there is none.
fs::path find_on_path(std::string_view name) {
    const std::string search_path = variable("PATH");
    for (const fs::path folder : proc::split(search_path, ":")) {
        std::error_code absent;
        fs::path file = fs::canonical(folder / name, absent);
        if (folder.is_absolute() && fs::is_regular_file(file, absent) && ::access(file.c_str(), X_OK) == 0)
            return file;
    }
    return {};
}

// The folder that a program needs beside itself, or else the program.
fs::path package_of(const fs::path& program) {
    // npm puts a package's dependencies inside it or beside it.
    fs::path folder;
    for (const fs::path& part : program) {
        folder /= part;
        if (part == "node_modules") return folder;
    }
    // Codex's installer unpacks its helpers around it.
    for (const fs::path& around : {program.parent_path(), program.parent_path().parent_path()}) {
        if (fs::exists(around / "codex-package.json")) return around;
    }
    return program;
}

std::string first_line_of(const fs::path& program) {
    const Fd file(::open(program.c_str(), O_RDONLY | O_CLOEXEC));
    std::string start(128, '\0');
    start.resize(std::max<ssize_t>(::read(file.get(), start.data(), start.size()), 0));
    return start.substr(0, start.find('\n'));
}

// Also for an agent that does not need it, because the project may. Not its etc/, where npm keeps tokens.
void add_node(const fs::path& node, Installation& found) {
    const fs::path prefix = node.parent_path().parent_path();
    if (fs::exists(prefix / "lib/node_modules")) {
        found.views.insert({node.parent_path(), prefix / "lib"});
    } else {
        found.views.insert(node);
    }
    found.search_path = node.parent_path().string() + ':' + found.search_path;
}

}  // namespace

std::string variable(std::string_view name) {
    const char* value = std::getenv(std::string(name).c_str());
    return value != nullptr ? value : "";
}

Installation find_installation(const Agent& agent, const fs::path& project) {
    Installation found{.program = find_on_path(agent.program), .search_path = default_path};
    if (found.program.empty())
        reject("there is no `{}` on PATH; install it with: npm install -g {}", agent.program, agent.package);
    const fs::path package = package_of(found.program);
    const std::string first_line = first_line_of(found.program);
    const bool script = first_line.starts_with("#!");
    if (script && package == found.program && first_line.contains("sh") && !is_within(package, "/usr")) {
        reject(
            "{} is a shell script, so the files that it starts are unknown; put the real `{}` first on PATH",
            found.program.string(), agent.program);
    }
    const fs::path node = find_on_path("node");
    if (script && first_line.contains("node") && node.empty())
        reject("{} needs Node, and there is no `node` on PATH; install it", found.program.string());

    found.views.insert(package);
    if (!node.empty() && !is_within(node, "/usr")) add_node(node, found);
    std::set<fs::path> shown = found.views;
    shown.insert({"/usr", project});
    std::erase_if(found.views, [&shown, &project](const fs::path& view) {
        return view == project || std::ranges::any_of(shown, [&view](const fs::path& other) {
                   return other != view && is_within(view, other);
               });
    });
    return found;
}

std::map<std::string, std::string> git_identity() {
    std::map<std::string, std::string> env;
    for (const char* name :
         {"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"}) {
        if (!variable(name).empty()) env[name] = variable(name);
    }
    // Whoever names only an author still expects to be able to commit.
    if (env.contains("GIT_AUTHOR_NAME")) env.try_emplace("GIT_COMMITTER_NAME", env["GIT_AUTHOR_NAME"]);
    if (env.contains("GIT_AUTHOR_EMAIL")) env.try_emplace("GIT_COMMITTER_EMAIL", env["GIT_AUTHOR_EMAIL"]);
    return env;
}

}  // namespace cordon::inspector::start
