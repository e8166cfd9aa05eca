// The commands that act on live runs: ps, stop and policy.
#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/console.hpp"
#include "inspector/tools/commands.hpp"
#include "inspector/tools/live_run.hpp"
#include "inspector/verify/proc.hpp"
#include "inspector/workspace/store.hpp"

namespace cordon::inspector {
namespace {

fs::path chosen_run(const Options& options) {
    return find_run(state_folder(options.state), options.run);
}

// The report, with the ending that a dead inspector could not write.
json::Value describe_run(const fs::path& folder) {
    const bool live = is_live(folder);  // First: a run that is not live has finished its report.
    json::Value report = read_report(folder);
    report.set("run", folder.filename().string());
    report.set("live", live);
    report.set("unapplied", unapplied_work(folder, report));
    const std::string_view ending = std::as_const(report)["ending"].string();
    if (ending.empty() || ending == info(Ending::running).word)
        report.set("ending", info(live ? Ending::running : Ending::inspector_lost).word);
    return report;
}

// The inspector that was asked, if one holds the run.
Fd ask_to_stop(const fs::path& run) {
    const pid_t holder = lock_holder(run);
    Fd inspector = open_pidfd(holder);
    // Its lock still held means that the pid was not reused before the pidfd was opened.
    if (!inspector || lock_holder(run) != holder) return {};
    if (!send_signal(inspector.get(), SIGTERM) && errno != ESRCH)
        reject("cannot signal the run: {}; use the account that started it", last_error());
    send_signal(inspector.get(), SIGCONT);
    return inspector;
}

}  // namespace

int ps_command(const Options& options) {
    json::Array runs;
    for (const fs::path& folder : list_runs(state_folder(options.state)))
        runs.push_back(describe_run(folder));
    std::ranges::sort(runs, {}, [](const json::Value& report) { return report["started"].string(); });
    if (options.json) {
        say("{}", json::dump(runs));
        return 0;
    }
    const auto column = [&runs](std::string_view key, std::string_view title) {
        std::size_t width = title.size();
        for (const json::Value& run : runs) width = std::max(width, run[key].string().size());
        return width;
    };
    const std::size_t name = column("name", "NAME"), agent = column("agent", "AGENT"),
                      work = column("unapplied", "UNAPPLIED");
    const auto or_dash = [](const json::Value& text) { return text.string().empty() ? "-" : text.string(); };
    constexpr auto row = "{:<12}  {:<19.19}  {:<19}  {:>7}  {:>6}  {:<{}}  {:<{}}  {:<{}}  {}";
    say(row, "RUN", "STARTED (UTC)", "STATE", "ALLOWED", "DENIED", "NAME", name, "AGENT", agent, "UNAPPLIED",
        work, "CONFIG");
    for (const json::Value& run : runs) {
        // The configuration that `cordon start` composes is no file, although its name begins like one.
        std::string_view config = run["config"].string();
        if (config.starts_with("/cordon start ")) config.remove_prefix(1);
        say(row, run["run"].string(), run["started"].string(), run["ending"].string(),
            run["allowed"].digits(), run["denied"].digits(), or_dash(run["name"]), name,
            or_dash(run["agent"]), agent, or_dash(run["unapplied"]), work, config);
    }
    return 0;
}

int stop_command(const Options& options) {
    const fs::path run = chosen_run(options);
    Fd inspector;
    for (const Millis until = now() + Millis(30'000); is_live(run);) {
        if (now() >= until)
            throw Failure{Ending::cleanup_failed,
                          "the run has not ended; look for a paused or stuck cordon process"};
        if (!inspector) inspector = ask_to_stop(run);
        if (wait_readable(inspector.get(), Millis(20))) break;
    }
    const json::Value report = describe_run(run);
    say("run {}: {}", run.filename().string(), report["ending"].string());
    return report["ending"].string() == info(Ending::cleanup_failed).word
               ? info(Ending::cleanup_failed).exit_code
               : 0;
}

int policy_command(const Options& options) {
    const fs::path run = chosen_run(options);
    const Fd socket = connect_to_guard(run);
    if (!socket) reject("run {} is not live, or is not yours; see `cordon ps`", run.filename().string());
    // A bad revision is sent all the same: the operator wanted a change, so the run must close, not go on.
    const auto revision = proc::number(options.revision);
    json::Array allow;
    for (const std::string_view alias : proc::split(options.allow, ", ")) allow.emplace_back(alias);
    write_all(socket.get(),
              json::dump(json::Object{{"revision", revision ? json::Value(*revision) : json::Value()},
                                      {"allow", allow}}) +
                  '\n');

    const json::Value answer = json::parse(read_all(socket.get(), 4096).value_or("")).value_or(json::Value());
    if (!answer.is_object())
        throw Failure{Ending::gateway_lost, "the run ended before it answered; see `cordon ps`"};
    if (options.json) say("{}", json::dump(answer));
    if (!answer["accepted"].is_true()) {
        reject(
            "the revision was refused ({}), so every tool and model is now denied; send a whole number above "
            "{} with aliases from the configuration",
            answer["reason"].string(), answer["revision"].digits());
    }
    if (options.json) return 0;
    say("revision {} is in force, and earlier calls have ended", answer["revision"].digits());
    if (answer["abandoned"].is_number()) {
        say("{} of this run's calls were cancelled or timed out; their servers may still be at work",
            answer["abandoned"].digits());
    }
    return 0;
}

}  // namespace cordon::inspector
