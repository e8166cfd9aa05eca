// cordon try --from, and cordon suggest. A reader prints each run into a pipe, and the replay role reads it
// there, so this process holds neither the transcript's key nor its payload.
#include "common/protocol/replay.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/baseline/obey.hpp"
#include "inspector/config/parameters.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/stored_audit.hpp"

namespace cordon::inspector {
namespace {

// For the rows that the guard's code writes as it decides. They are not kept.
class Scratch {
public:
    Scratch() : path(fs::temp_directory_path() / "cordon-replay-XXXXXX") {
        if (::mkdtemp(path.data()) == nullptr) refuse("cannot make {}: {}; set TMPDIR", path, last_error());
        ::chmod(path.c_str(), 0711);  // Under root, the role looks for its file there as another uid.
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code kept;
        fs::remove_all(path, kept);
    }

    std::string path;
};

int exit_status_of(Process& process) {
    while (!process.status()) std::ignore = wait_readable(process.pidfd(), Millis(60'000));
    return process.status().value_or(1);
}

// Advice from forged rows would be worse than none.
std::vector<fs::path> find_sound_runs(const Options& options) {
    std::vector<fs::path> runs;
    for (const std::string& name : options.stored_runs) {
        const fs::path run = find_run(state_folder(options.state), name);
        if (std::ranges::count(runs, run) != 0) continue;
        const json::Value verdict = verify_stored_run(run, "");
        const std::string_view status = verdict["status"].string();
        if (status != "intact" && status != "interrupted" && status != "running")
            reject("run {}: {}: {}; leave it out", run.filename().string(), status,
                   verdict["detail"].string());
        runs.push_back(run);
    }
    return runs;
}

int replay_stored_runs(const Options& options, const char* purpose) {
    Config config = load_config(options.config, Pins::optional);
    // The audit has only digests of the parameters. Without values, the rules that read them are not judged.
    if (!options.settings.empty() || !options.settings_file.empty())
        set_parameters(config.plan, options.settings, options.settings_file);
    obey_baseline(config);
    const std::vector<fs::path> runs = find_sound_runs(options);

    const Scratch scratch;
    Pipe rows = make_pipe();
    std::optional<Process> replay;
    {
        Command command{.argv = {sibling("cordon-gatewayd"), "replay", purpose,
                                 options.json ? "json" : "text", options.key.empty() ? "labels" : "arguments",
                                 scratch.path}};
        command.slots.lend(STDOUT_FILENO, STDOUT_FILENO);
        command.slots.lend(STDERR_FILENO, STDERR_FILENO);
        command.slots.give(replay_slot::plan, make_memory_file(pack(without_keys(config.plan))));
        command.slots.give(replay_slot::rows, std::move(rows.read));
        replay.emplace(command);
    }
    for (const fs::path& run : runs) {
        const auto trouble = print_rows_to(rows.write, run, options.key);
        if (!trouble) continue;
        // A role that has refused the policy has said why, and its pipe is closed.
        if (wait_readable(replay->pidfd(), Millis(100))) break;
        reject("run {}: {}", run.filename().string(), *trouble);
    }
    rows.write.reset();
    return exit_status_of(*replay);
}

}  // namespace

int replay_command(const Options& options) {
    return replay_stored_runs(options, "compare");
}

int suggest_command(const Options& options) {
    return replay_stored_runs(options, "suggest");
}

}  // namespace cordon::inspector
