#include "inspector/tools/start/guard_hooks.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/text/printable.hpp"
#include "inspector/config/config.hpp"
#include "inspector/tools/init/needs.hpp"
#include "inspector/tools/start/additions.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector::start {
namespace {

bool is_runnable(const fs::path& file) {
    std::error_code absent;
    if (!file.is_absolute() || !fs::is_regular_file(file, absent)) return false;
    const Words scripts{".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"};
    return ::access(file.c_str(), X_OK) == 0 || std::ranges::count(scripts, file.extension().string()) != 0;
}

fs::path with_home(std::string_view word, const fs::path& home) {
    for (const std::string_view start : {"~/", "$HOME/", "${HOME}/"}) {
        if (word.starts_with(start)) return home / word.substr(start.size());
    }
    return word;
}

bool is_shown(const fs::path& inside, const json::Value& shown, const Views& views) {
    const auto holds = [&inside](const json::Member& view) { return is_within(inside, view.key); };
    return is_system_path(inside) || is_within(inside, views.project()) ||
           std::ranges::any_of(shown.object(), holds);
}

}  // namespace

std::string fault_in_guards(const std::vector<GuardHooks>& guards, const json::Value& shown,
                            const Views& views) {
    for (const GuardHooks& guard : guards) {
        if (guard.is_cut)
            return guard.name +
                   " seems to hold a secret, and without that hook nothing would stop its calls; take the "
                   "secret out";
        const std::string text = json::dump(guard.hooks);
        for (const std::string_view word : proc::split(text, " \"'\\;|&()<>")) {
            const fs::path outside = with_home(word, views.home());
            const fs::path inside = with_home(word, sandbox_home);
            if (!is_runnable(outside) || is_shown(inside, shown, views)) continue;
            return printable(fmt::format(
                "{} runs {}, which the sandbox lacks, so it would stop nothing; add \"{}\" = \"{}\" under "
                "[sandbox.read_only] in {}",
                guard.name, word, inside.string(), outside.string(), views.short_name(start_file())));
        }
    }
    return {};
}

}  // namespace cordon::inspector::start
