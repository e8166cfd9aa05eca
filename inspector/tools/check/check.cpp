// cordon check
#include "inspector/baseline/obey.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/tools/check/checks.hpp"
#include "inspector/tools/commands.hpp"

namespace cordon::inspector {
namespace {

// If one of these fails, a launch would too, so none is rehearsed.
constexpr std::array preconditions{
    describe_baseline,
    check_host,
    check_digests,
};

constexpr std::array rehearsal_checks{
    check_launch, check_servers, describe_trust, check_instructions, warn_of_unreadable_files,
};

constexpr std::array advice{
    check_workspace, warn_of_bypasses, warn_of_http_requests, check_hidden_values, describe_flows,
};

constexpr int strict_exit_code = 1;

void run_checks(const Config& config, const fs::path& state, Checklist& list) {
    for (Check* check : preconditions) check(config, list);
    if (list.exit_code == 0) {
        const Rehearsal found = rehearse(config, state);
        for (RehearsalCheck* check : rehearsal_checks) check(config, found, list);
    }
    for (Check* check : advice) check(config, list);
}

}  // namespace

int check_command(const Options& options) {
    Checklist list(options.json);
    const fs::path state = state_folder(options.state);
    std::optional<Config> config;
    list.attempt("configuration", [&] {
        config = load_config(options.config);
        obey_baseline(*config);
        check_exposure(*config, state, {});
        return options.config;
    });
    if (list.exit_code == 0) run_checks(*config, state, list);

    if (options.warnings_fail && list.exit_code == 0 && list.warnings > 0) {
        const std::string why = fmt::format("--strict allows no warning, and found {}", list.warnings);
        list.fail("strict", {Ending::refused, why});
        list.exit_code = strict_exit_code;
    }
    if (options.json) {
        const json::Value report =
            json::Object{{"ok", list.exit_code == 0}, {"checks", list.checks}, {"flows", list.flows}};
        say("{}", json::dump(report));
    }
    return list.exit_code;
}

}  // namespace cordon::inspector
