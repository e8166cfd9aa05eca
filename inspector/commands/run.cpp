// cordon run
#include <fcntl.h>
#include <sys/stat.h>

#include "common/text/failure.hpp"
#include "inspector/commands/commands.hpp"
#include "inspector/config/side_doors.hpp"
#include "inspector/console.hpp"
#include "inspector/supervise/supervise.hpp"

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

fs::path path_of(int fd) {
    std::error_code unnamed;
    const fs::path path = fs::read_symlink(fmt::format("/proc/self/fd/{}", fd), unnamed);
    return path.is_absolute() ? path : fs::path();
}

void summarize(const Launch& run, Ending why, bool colour) {
    const json::Value& report = run.report;
    std::string notes;
    if (why == Ending::agent_failed) {
        notes += fmt::format("; exit status {}; {}", report["agent_status"].digits(),
                             run.config.plan.errors
                                 ? "its errors are above, if [stderr] admitted them"
                                 : "to read its errors, give it a [stderr] ceiling that fits the data");
    }
    if (why == Ending::completed && report["denied"].integer() != 0)
        notes += "; `cordon audit show` says why";
    if (report["memory_enforced"].is_bool() && !report["memory_enforced"].is_true())
        notes += "; memory unenforced (no cgroup)";
    if (!report["audit_closed"].is_true() && report["audit_rows"].integer() != 0)
        notes += "; the ending has no audit row";
    if (!info(why).advice.empty()) notes += fmt::format("; {}", info(why).advice);
    write_all(
        STDERR_FILENO,
        fmt::format("cordon: run {} {}: {} allowed, {} denied, {:.2f} s{}\n", run.folder.id,
                    paint(info(why).word, why == Ending::completed ? Colour::green : Colour::red, colour),
                    report["allowed"].digits(), report["denied"].digits(),
                    static_cast<double>(report["duration_ms"].integer().value_or(0)) / 1000, notes));
}

}  // namespace

int run_command(const Options& options) {
    Config config = load_config(options.config);
    const fs::path state = state_folder(options.state);
    Fd input = open_input(options.input);
    check_exposure(config, state, {path_of(input.get()), path_of(STDOUT_FILENO), path_of(STDERR_FILENO)});
    for (const SideDoor& door : find_side_doors(config))
        complain(fmt::format("warning: server {}: {}", door.server, door.warning));
    for (const fs::path& earlier : list_runs(state, runs_to_sweep)) std::ignore = reap_run(earlier);
    const bool colour = wants_colour(STDERR_FILENO);

    Launch run(std::move(config), state, std::move(input), Fd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)));
    std::optional<Confined> proof;
    Ending why{};
    try {
        run.build();
        proof = confine_inspector(run);
    } catch (const Failure& failure) {
        if (!failure.message.empty()) complain(failure.message);
        why = failure.ending;
    }
    if (proof) why = supervise(*proof, run);
    why = conclude(run, why);

    if (why == Ending::bad_configuration && !proof) {
        std::error_code kept;
        fs::remove_all(run.folder.path, kept);  // Nothing started, so there is no run to remember.
    } else {
        summarize(run, why, colour);
    }
    return info(why).exit_code;
}

}  // namespace cordon::inspector
