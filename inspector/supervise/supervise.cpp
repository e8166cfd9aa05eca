#include "inspector/supervise/supervise.hpp"

#include <fcntl.h>
#include <poll.h>

#include <csignal>

#include "common/sys/core_pattern.hpp"
#include "common/sys/kill.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/printable.hpp"

namespace cordon::inspector {
namespace {

// A failed agent's last output gets this long to reach its sinks. Its calls are not waited for.
// A text agent has none left, and its result must not be cut.
constexpr Millis failure_grace{2000};
constexpr Millis status_patience{5000};

// Each process names its cause before the deaths that follow from it. So effects are sampled first, and
// causes last, and a cause counts before any effect.
Ending hear_others(Launch& run) {
    const bool helper_died =
        std::ranges::any_of(run.helpers, [](Helper& helper) { return helper.process.status().has_value(); });
    const auto bridge_status = run.bridge->status();
    const int watcher_said = receive_byte(run.watcher_notices.get());
    const int gatewayd_said = receive_byte(run.notices.get());
    for (const int said : {gatewayd_said, watcher_said}) {
        // Only the agent's exit status makes a run a success.
        if (is_ending(said) && said != static_cast<int>(Ending::completed)) return static_cast<Ending>(said);
    }
    if (gatewayd_said != no_byte_yet) return Ending::gateway_lost;
    if (watcher_said != no_byte_yet) return Ending::watcher_lost;
    if (bridge_status) return claimed_by_bridge(*bridge_status);
    return helper_died ? Ending::helper_lost : Ending::running;
}

// Docker closes the attach stream only after the container has ended. So if its output has ended and it is
// alive, or was until the watcher came, the stream was lost.
bool lost_its_stream(const Launch& run) {
    if (!run.config.docker) return false;
    if (!wait_readable(run.agent->pidfd(), Millis(0))) return true;
    // The cause may still be unread before it.
    const int notices = run.watcher_notices.get();
    const int first = receive_byte(notices);
    return first == found_alive || receive_byte(notices) == found_alive;
}

Ending judge_agent(Launch& run, bool stream_lost) {
    const auto status = run.agent->exit_status(status_patience);
    if (!status || (stream_lost && *status == 128 + SIGKILL)) return Ending::runtime_lost;
    run.report.set("agent_status", *status);
    if (*status == 0) return Ending::completed;
    return run.agent->ran_out_of_memory() ? Ending::memory_limit : Ending::agent_failed;
}

void complete_report(Launch& run, Ending why) {
    Tally tally{};
    if (run.tally && ::pread(run.tally.get(), &tally, sizeof tally, 0) != sizeof tally) tally = {};
    json::Value& report = run.report;
    report.set("ending", info(why).word);
    report.set("exit_code", info(why).exit_code);
    report.set("duration_ms", (now() - run.started).count());
    report.set("allowed", tally.allowed);
    report.set("denied", tally.denied);
    report.set("audit_head", to_hex({reinterpret_cast<const char*>(tally.head.data()), tally.head.size()}));
    report.set("audit_rows", tally.rows);
    report.set("audit_closed", tally.closed == 1);
    write_report(run.folder.report.get(), report);
}

}  // namespace

Ending supervise(const Confined& /*proof*/, Launch& run) {
    send_byte(run.orders.get(), signal_byte::admit);
    if (MUTATED(inspector_kill)) ::poll(nullptr, 0, -1);

    std::array<pollfd, 5> watched{{{run.waiter.signals(), POLLIN},
                                   {run.agent->pidfd(), POLLIN},
                                   {run.notices.get(), POLLIN},
                                   {run.watcher_notices.get(), POLLIN},
                                   {run.bridge->pidfd(), POLLIN}}};
    Millis give_up = Millis::max();
    while (true) {
        const Millis wait =
            std::clamp(std::min(run.waiter.time_left(), give_up - now()), Millis(0), pulse_interval);
        ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
        if (const Ending why = hear_others(run); why != Ending::running) return why;
        if (watched[0].revents != 0) return Ending::stopped;
        if (run.waiter.time_left() <= Millis(0)) return Ending::deadline;
        if (now() >= give_up) return Ending::agent_exited;
        if (!is_safe(read_core_handler(run.core_pattern.get()), run.config.pin_core_limit))
            return Ending::unsafe_core_pattern;
        if (watched[1].revents != 0) watched[1].fd = -1;
        if (watched[1].fd < 0 && run.config.plan.protocol != Protocol::text &&
            run.agent->exit_status(Millis(0)).value_or(0) != 0)
            give_up = std::min(give_up, now() + failure_grace);
    }
}

Ending conclude(Launch& run, Ending why) {
    // gatewayd hears the cause before it sees the deaths, unless the cause is still to be learned from one.
    const bool to_judge = why == Ending::agent_exited;
    const bool stream_lost = to_judge && lost_its_stream(run);
    if (!to_judge) send_byte(run.orders.get(), why);
    bool gone = kill_and_confirm(run.victims());
    if (to_judge) send_byte(run.orders.get(), why = judge_agent(run, stream_lost));
    if (run.gatewayd) gone = retire_gatewayd(run.gatewayd->pidfd(), why) && gone;
    for (Helper& helper : run.helpers) {
        if (helper.lingers) std::ignore = wait_readable(helper.process.pidfd(), Millis(500));
        gone = kill_and_confirm(std::array{helper.process.pidfd()}) && gone;
    }
    run.helpers.clear();
    if (run.watcher) gone = kill_and_confirm(std::array{run.watcher->pidfd()}) && gone;
    for (auto* process : {&run.gatewayd, &run.bridge, &run.watcher}) process->reset();

    if (run.agent) gone = run.agent->remove() && gone;
    for (Bubblewrap& server : run.servers) gone = server.remove() && gone;
    // The socket stays while anything else does: it is how `reap` finds the run.
    if (gone) ::unlinkat(run.folder.handle.get(), control_name, 0);
    if (!gone) run.report.set("first_cause", info(std::exchange(why, Ending::cleanup_failed)).word);
    complete_report(run, why);
    return why;
}

}  // namespace cordon::inspector
