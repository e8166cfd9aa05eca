#include "inspector/commands/run.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "common/text/failure.hpp"
#include "inspector/admit/features.hpp"
#include "inspector/admit/launch.hpp"
#include "inspector/admit/screen.hpp"
#include "inspector/baseline/obey.hpp"
#include "inspector/commands/agent.hpp"
#include "inspector/commands/outputs.hpp"
#include "inspector/commands/request.hpp"
#include "inspector/config/parameters.hpp"
#include "inspector/config/shared_files.hpp"
#include "inspector/config/tags.hpp"
#include "inspector/console.hpp"
#include "inspector/supervise/supervise.hpp"
#include "inspector/workspace/memory.hpp"
#include "inspector/workspace/resume.hpp"
#include "inspector/workspace/store.hpp"

namespace cordon::inspector {
namespace {

// A run sweeps up after crashed ones, but its start must not slow down as the history grows.
constexpr std::size_t runs_to_sweep = 256;

// Opened and passed on, never read. A FIFO without a writer is waited for later, under the deadline.
Fd open_input(const std::string& path) {
    const bool named = !path.empty() && path != "-";
    Fd input(named ? ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
                   : ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3));
    struct stat about{};
    if (!input || ::fstat(input.get(), &about) != 0)
        reject("{}: {}; name a readable file with --input", path, last_error());
    if (S_ISDIR(about.st_mode))
        reject("{}: the input is a folder; name a file with --input", named ? path : "stdin");
    if (::isatty(input.get()) == 1)
        reject("the input is a terminal; name a file with --input, or pipe the input in");
    return input;
}

Fd terminal_input(const RunOptions& options) {
    if (!options.input.empty() || !options.output.empty())
        reject("protocol = \"terminal\" reads the keyboard and has no result; remove --input and --output");
    require_terminal("protocol = \"terminal\"");
    return open_null();
}

fs::path path_of(int fd) {
    std::error_code unnamed;
    const fs::path path = fs::read_symlink(fmt::format("/proc/self/fd/{}", fd), unnamed);
    return path.is_absolute() ? path : fs::path();
}

}  // namespace

int run_command(const RunOptions& options, const std::vector<std::string>& arguments) {
    // First of all, so that nothing can leave an earlier run's report to pass for this one's.
    supersede_report(options, Ending::running);
    try {
        Config config = load_config(options.config);
        add_arguments(config, !options.resume.empty(), arguments);
        return run_configuration(std::move(config), options.request ? with_request_head(options) : options);
    } catch (const Failure& failure) {
        supersede_report(options, failure.ending);
        throw;
    }
}

int run_configuration(Config config, const RunOptions& options) {
    set_parameters(config.plan, options.settings, options.settings_file);
    if (!options.settings_file.empty()) config.parameters_file = fs::absolute(options.settings_file);
    const fs::path state = state_folder(options.state);
    if (!options.workspace.empty()) use_workspace(config, options.workspace);
    config.workspace.include.insert(config.workspace.include.end(), options.include.begin(),
                                    options.include.end());
    config.run_name = checked_run_name(options.name);
    if (!options.resume.empty()) resume_from(config, state, options.resume);
    carry_over(config, state);
    write_files_first(config);
    config.tags = read_tags(options.tags);
    obey_baseline(config);
    const bool interactive = config.plan.protocol == Protocol::terminal;
    Fd input = interactive ? terminal_input(options) : open_input(options.input);
    const auto terminal = interactive ? std::optional(OperatorTerminal()) : std::nullopt;
    Outputs outputs = open_outputs(options, config, input);
    Fd result = outputs.result ? std::move(outputs.result->file) : copy_of(STDOUT_FILENO);
    check_exposure(config, state, {path_of(input.get()), path_of(result.get()), path_of(STDERR_FILENO)});
    for (const SharingServer& sharing : servers_sharing_files(config))
        complain(fmt::format("warning: server {}: {}", sharing.server, sharing.warning));
    for (const fs::path& earlier : list_runs(state, runs_to_sweep)) std::ignore = reap_run(earlier);
    const bool colour = wants_colour(STDERR_FILENO);

    Run run(std::move(config), state, std::move(input));
    Launch launch(run, real_parts(), std::move(result));
    run.output = std::move(outputs.result);
    run.report_copy = std::move(outputs.report);
    std::optional<Confined> proof;
    Ending why = Ending::internal_error;
    try {
        run.receipt.create_in(run.folder);
        launch.build();
        run.waiter.defer_pauses();
        proof = confine_inspector(run);
        why = supervise(*proof, run);
    } catch (const Failure& failure) {
        if (!failure.message.empty()) complain(failure.message);
        why = failure.ending;
    } catch (const std::exception& error) {
        complain(error.what());  // The inspector holds no payload.
    }
    why = conclude(run, why);
    if (terminal && run.admitted) terminal->restore();

    if (why == Ending::bad_configuration && !proof) {
        remove_stored({run.folder.path});  // Nothing started, so there is no run to remember.
    } else {
        write_all(STDERR_FILENO, summary(run, why, colour));
    }
    return info(why).exit_code;
}

}  // namespace cordon::inspector
