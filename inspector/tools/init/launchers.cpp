#include "inspector/tools/init/launchers.hpp"

#include <algorithm>
#include <filesystem>

#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

using By = Launched::By;

// Each is a list, separated by commas.
struct Launcher {
    By by;
    std::string_view names;
    std::string_view verbs;  // All must follow the name, in this order.
    std::string_view flags;  // Options that change nothing here.
    std::string_view package, directory, project, environment, ignored;  // Options that take a value.
};

constexpr std::string_view npm_flags = "-y,--yes,-q,--quiet,--silent,--bun,--prefer-offline,--no-install";
constexpr std::string_view uv_flags =
    "-q,--quiet,--frozen,--locked,--no-sync,--no-cache,--refresh,--offline,--native-tls";

// clang-format off
constexpr Launcher launchers[]{
    {.by = By::npx, .names = "npx,bunx,pnpx", .flags = npm_flags, .package = "--package,-p"},
    {.by = By::npx, .names = "npm", .verbs = "exec", .flags = npm_flags, .package = "--package"},
    {.by = By::npx, .names = "pnpm,yarn", .verbs = "dlx", .flags = npm_flags, .package = "--package,-p"},
    {.by = By::uvx, .names = "uvx", .flags = uv_flags, .package = "--from", .ignored = "--python,-p"},
    {.by = By::uvx, .names = "uv", .verbs = "tool,run", .flags = uv_flags, .package = "--from",
     .ignored = "--python,-p"},
    {.by = By::uvx, .names = "pipx", .verbs = "run", .flags = uv_flags, .package = "--spec"},
    {.by = By::uv_run, .names = "uv", .verbs = "run", .flags = uv_flags, .directory = "--directory",
     .project = "--project", .ignored = "--python,-p"},
    {.by = By::conda_run, .names = "conda,mamba,micromamba", .verbs = "run",
     .flags = "--no-capture-output,--live-stream", .directory = "--cwd", .project = "-p,--prefix",
     .environment = "-n,--name"},
};
// clang-format on

std::optional<Launched> read_as(const Launcher& launcher, const std::vector<std::string>& words) {
    Launched launched{.by = launcher.by};
    const auto verbs = proc::split(launcher.verbs, ",");
    std::size_t verbs_seen = 0;
    std::size_t at = 1;
    while (at < words.size()) {
        const std::string& word = words[at];
        const bool is_verb = verbs_seen < verbs.size() && word == verbs[verbs_seen];
        // `uv run -m NAME` is Python's own option.
        if (!is_verb && (!word.starts_with('-') || word == "-m")) break;
        ++at;
        if (is_verb) ++verbs_seen;
        if (is_verb || word == "--" || proc::lists(launcher.flags, word)) continue;

        const std::string option = word.substr(0, word.find('='));
        if (option == word && at == words.size()) return std::nullopt;
        const std::string value = option == word ? words[at++] : word.substr(option.size() + 1);
        if (proc::lists(launcher.package, option)) {
            launched.package = value;
        } else if (proc::lists(launcher.directory, option)) {
            launched.directory = value;
        } else if (proc::lists(launcher.project, option)) {
            launched.project = value;
        } else if (proc::lists(launcher.environment, option)) {
            launched.environment = value;
        } else if (!proc::lists(launcher.ignored, option)) {
            return std::nullopt;
        }
    }
    if (verbs_seen < verbs.size() || at == words.size()) return std::nullopt;
    launched.words.assign(words.begin() + static_cast<std::ptrdiff_t>(at), words.end());
    return launched;
}

}  // namespace

std::optional<Launched> see_through_launcher(const std::vector<std::string>& words) {
    const std::string name = std::filesystem::path(words.at(0)).stem();
    if (name == "docker" || name == "podman") return Launched{.by = By::container};
    bool is_launcher = false;
    for (const Launcher& launcher : launchers) {
        if (!proc::lists(launcher.names, name)) continue;
        if (auto launched = read_as(launcher, words)) return launched;
        const auto verbs = proc::split(launcher.verbs, ",");
        is_launcher = is_launcher || verbs.empty() || std::ranges::count(words, verbs[0]) != 0;
    }
    if (is_launcher) return std::nullopt;
    return Launched{.words = words};
}

}  // namespace cordon::inspector
