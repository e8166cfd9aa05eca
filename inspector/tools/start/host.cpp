#include "inspector/tools/start/host.hpp"

#include <fcntl.h>

#include <algorithm>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/launch.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

constexpr Millis git_timeout{5000};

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

std::string git_setting(const fs::path& git, const fs::path& project, const char* key) {
    const Fd answer = make_memory_file();
    Command command{.argv = {git, "-C", project, "config", "--null", "--get", key},
                    .env = child_environment({"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"})};
    command.slots.lend(STDOUT_FILENO, answer.get());
    const Process asking(command);
    if (!wait_readable(asking.pidfd(), git_timeout)) return {};
    const std::string value = content_of(answer);
    return value.substr(0, value.find('\0'));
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

std::map<std::string, std::string> git_identity(const fs::path& project) {
    const fs::path git = find_on_path("git");
    std::map<std::string, std::string> env;
    int count = 0;
    for (const auto& [key, name] :
         {std::pair{"user.name", "GIT_AUTHOR_NAME"}, {"user.email", "GIT_AUTHOR_EMAIL"}}) {
        std::string value = variable(name);
        if (value.empty() && !git.empty()) value = git_setting(git, project, key);
        if (value.empty()) continue;
        env[fmt::format("GIT_CONFIG_KEY_{}", count)] = key;
        env[fmt::format("GIT_CONFIG_VALUE_{}", count)] = value;
        count += 1;
        env["GIT_CONFIG_COUNT"] = std::to_string(count);
    }
    return env;
}

}  // namespace cordon::inspector::start
