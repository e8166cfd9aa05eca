#include "inspector/tools/start/toolchains.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/sys/fd.hpp"
#include "inspector/config/config.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/tools/init/needs.hpp"
#include "inspector/tools/profile/profile.hpp"
#include "inspector/tools/profile/variables.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

constexpr std::size_t max_single_programs = 24;
// More than this is no folder of a user's programs, but one such as those of Windows under WSL.
constexpr std::size_t max_entries_examined = 500;

}  // namespace

std::string start_of(const fs::path& file, std::size_t most) {
    const Fd opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    std::string start(most, '\0');
    start.resize(std::max<ssize_t>(::read(opened.get(), start.data(), start.size()), 0));
    return start;
}

Toolchains::Toolchains(Views& views)
    : views_(views),
      rows_(profile::shared_tree("toolchains.toml").take("toolchains")),
      env_(json::Object{}) {}

bool Toolchains::show(const fs::path& folder) {
    if (is_system_path(folder) || is_within(folder, views_.project())) return true;
    const fs::path root = folder.parent_path();
    if (!proc::lists("bin,shims,condabin", folder.filename().string())) return false;
    const auto has_marks = [&root](const json::Value& row) {
        return std::ranges::none_of(profile::texts_of(row["marks"]),
                                    [&root](const std::string& mark) { return matches(root, mark).empty(); });
    };
    const auto row = std::ranges::find_if(rows_.array(), has_marks);
    // These two are no toolchain's own, whatever was installed there: they hold other programs' data too.
    if (row == rows_.array().end() || root == views_.home() || root == views_.home() / ".local") return false;

    profile::Variables variables = profile::Variables::of_environment();
    variables.set("ROOT", {root});
    const json::Value assumed = variables.fill_tree((*row)["assume"]);
    for (const auto& [name, value] : assumed.object()) variables.assume(name, {std::string(value.string())});
    for (const std::string& pattern : profile::texts_of(variables.fill_tree((*row)["show"]))) {
        for (const fs::path& path : matches(root, pattern)) views_.show(path);
    }
    for (const std::string& name : profile::texts_of((*row)["bring"]))
        views_.bring(views_.home() / name, name);
    profile::merge(env_, variables.fill_tree((*row)["env"]));
    return true;
}

// A folder such as ~/.local/bin also has the user's own scripts, and people keep tokens in those.
bool Toolchains::show_compiled_programs(const fs::path& folder) {
    const std::vector<fs::path> entries = matches(folder, "*");
    if (entries.size() > max_entries_examined) {
        views_.leave_out_file(folder);
        return false;
    }
    std::vector<fs::path> compiled;
    std::error_code error;
    for (const fs::path& entry : entries) {
        const bool is_plain_file = fs::is_regular_file(fs::symlink_status(entry, error));
        if (is_plain_file && start_of(entry, 4) == "\177ELF") compiled.push_back(entry);
    }
    if (!compiled.empty() && compiled.size() == entries.size()) {
        views_.show(folder);
        return true;
    }
    compiled.resize(std::min(compiled.size(), max_single_programs));
    for (const fs::path& program : compiled) views_.show(program);
    const auto is_missed = [&](const fs::path& entry) {
        return std::ranges::count(compiled, entry) == 0 && !views_.shows(fs::weakly_canonical(entry, error));
    };
    if (std::ranges::any_of(entries, is_missed))
        views_.leave_out("the scripts and links in " + views_.short_name(folder));
    return !compiled.empty();
}

void Toolchains::add(const fs::path& folder) {
    std::error_code absent;
    if (!folder.is_absolute() || !fs::is_directory(folder, absent) ||
        std::ranges::count(path_, folder.string()) != 0)
        return;
    if (show(folder) || show_compiled_programs(folder)) path_.push_back(folder);
}

void Toolchains::add_users_path() {
    const std::string path = environment_value("PATH") + ':' + default_path;
    for (const fs::path named : proc::split(path, ":")) {
        const fs::path folder = named.lexically_normal();
        add(folder.has_filename() ? folder : folder.parent_path());
    }
    for (const std::string& folder : needed_) {
        if (std::ranges::count(path_, folder) == 0) path_.push_back(folder);
    }
}

json::Value Toolchains::environment() const {
    json::Value env = env_;
    env.set("PATH", fmt::format("{}", fmt::join(path_, ":")));
    return env;
}

}  // namespace cordon::inspector::start
