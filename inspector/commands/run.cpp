#include "inspector/commands/run.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>
#include <vector>

#include "common/text/failure.hpp"
#include "inspector/admit/resume.hpp"
#include "inspector/admit/screen.hpp"
#include "inspector/config/parameters.hpp"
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

Fd terminal_input(const Options& options) {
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

bool is_same_file(int fd, const fs::path& path) {
    struct stat open{}, named{};
    return ::fstat(fd, &open) == 0 && ::stat(path.c_str(), &named) == 0 && S_ISREG(open.st_mode) &&
           open.st_dev == named.st_dev && open.st_ino == named.st_ino;
}

// The files that the configuration names and a run reads, each with what it is. Some paths are empty.
std::vector<std::pair<fs::path, std::string_view>> files_relied_on(const Config& config) {
    std::vector<std::pair<fs::path, std::string_view>> files{{config.file, "the configuration"},
                                                             {config.sign_key, "the signing key"},
                                                             {config.recipient_file, "the auditor's key"}};
    if (!config.sign_key.empty()) files.emplace_back(config.sign_key.string() + ".pub", "the public key");
    for (const std::string& file : config.plan.policy_files.value_or(std::vector<std::string>()))
        files.emplace_back(file, "a policy");
    for (const Endpoint* endpoint : config.plan.endpoints()) {
        files.emplace_back(endpoint->ca_file, "a CA file");
        for (const SecretHeader& header : endpoint->headers)
            files.emplace_back(header.value.file, "a secret");
    }
    for (const StdioServer& server : config.stdio_servers) {
        for (const auto& [name, value] : server.program.env)
            files.emplace_back(value.secret.file, "a secret");
    }
    return files;
}

// For --output and --report. What the file holds is kept until `empty_file`.
Fd open_for_writing(const std::string& path, std::string_view flag, const Config& config, const Fd& input) {
    if (is_same_file(input.get(), path))
        reject("{}: {} would overwrite the input; name another file", path, flag);
    // Non-blocking, so that a FIFO without a reader is an error and not a hang.
    Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600));
    if (!file || ::fcntl(file.get(), F_SETFL, O_APPEND) != 0)
        reject("{}: {}; name a writable file with {}", path,
               errno == ENXIO ? "nothing reads it" : last_error(), flag);
    for (const auto& [kept, what] : files_relied_on(config)) {
        if (is_same_file(file.get(), kept))
            reject("{}: {} would overwrite {}; name another file", path, flag, what);
    }
    return file;
}

void empty_file(const Fd& file) {
    // A pipe or a device has nothing to lose.
    if (file && ::ftruncate(file.get(), 0) != 0 && errno != EINVAL)
        refuse("cannot empty a file: {}", last_error());
}

}  // namespace

int run_command(const Options& options) {
    return run_configuration(load_config(options.config), options);
}

int run_configuration(Config config, const Options& options) {
    set_parameters(config.plan, options.settings);
    const fs::path state = state_folder(options.state);
    if (!options.workspace.empty()) use_workspace(config, options.workspace);
    if (!options.resume.empty()) resume_from(config, state, options.resume);
    const bool interactive = config.plan.protocol == Protocol::terminal;
    Fd input = interactive ? terminal_input(options) : open_input(options.input);
    const auto terminal = interactive ? std::optional(OperatorTerminal()) : std::nullopt;
    const bool to_stdout = options.output.empty() || options.output == "-";
    Fd output = to_stdout ? Fd() : open_for_writing(options.output, "--output", config, input);
    Fd result = copy_of(output ? output.get() : STDOUT_FILENO);
    if (is_same_file(result.get(), options.report))
        reject("{}: --report would overwrite the result; name another file", options.report);
    Fd report = options.report.empty() ? Fd() : open_for_writing(options.report, "--report", config, input);
    check_exposure(config, state, {path_of(input.get()), path_of(result.get()), path_of(STDERR_FILENO)});
    for (const SideDoor& door : find_side_doors(config))
        complain(fmt::format("warning: server {}: {}", door.server, door.warning));
    for (const fs::path& earlier : list_runs(state, runs_to_sweep)) std::ignore = reap_run(earlier);
    const bool colour = wants_colour(STDERR_FILENO);

    empty_file(report);
    Launch run(std::move(config), state, std::move(input), std::move(result));
    run.report_copy = std::move(report);
    std::optional<Confined> proof;
    Ending why = Ending::internal_error;
    try {
        run.build();
        // Only now, so that a run which is refused costs no earlier result.
        empty_file(output);
        output.reset();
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
        std::error_code kept;
        fs::remove_all(run.folder.path, kept);  // Nothing started, so there is no run to remember.
    } else {
        write_all(STDERR_FILENO, summary(run, why, colour));
    }
    return info(why).exit_code;
}

}  // namespace cordon::inspector
