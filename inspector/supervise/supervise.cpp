#include "inspector/supervise/supervise.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <csignal>

#include "common/protocol/closing.hpp"
#include "common/protocol/deadline.hpp"
#include "common/sys/core_pattern.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::inspector {
namespace {

// A failed agent's calls are not waited for, but its last output is: the run goes on until that has been
// still for this long. A text agent has no calls left, and its result must not be cut.
constexpr Millis failure_grace{2000};

class FailureGrace {
public:
    bool has_passed(Run& run) {
        if (run.config.plan.protocol == Protocol::text) return false;
        const bool failed = run.agent->exit_status(Millis(0)).value_or(0) != 0;
        pollfd reader{STDERR_FILENO, POLLOUT};
        const bool reader_is_behind = ::poll(&reader, 1, 0) == 0;
        const std::uint64_t rows = read_tally(run).rows;
        const bool moved = std::exchange(rows_, rows) != rows;
        if (!failed || reader_is_behind || moved) still_since_ = now();
        return now() - still_since_ >= failure_grace;
    }

private:
    std::uint64_t rows_ = 0;
    Millis still_since_{};
};

// Each process names its cause before the deaths that follow from it. So effects are sampled first, and
// causes last, and a cause counts before any effect.
Ending cause_from_others(Run& run) {
    const bool helper_died =
        std::ranges::any_of(run.helpers, [](Helper& helper) { return helper.process.status().has_value(); });
    const auto bridge_status = run.bridge->status();
    const int watcher_said = receive_byte(run.watcher.notices.get());
    const int guard_said = receive_byte(run.guard.notices.get());
    for (const int said : {guard_said, watcher_said}) {
        if (const Ending cause = cause_in(said, Ending::running); cause != Ending::running) return cause;
    }
    if (guard_said != no_byte_yet) return Ending::gateway_lost;
    if (watcher_said != no_byte_yet) return Ending::watcher_lost;
    if (bridge_status) return claimed_by_bridge(*bridge_status);
    return helper_died ? Ending::helper_lost : Ending::running;
}

Millis time_left(const Run& run) {
    return run.waiter.time_left() + read_extension(run.tally.get(), longest_extension(run.config.plan));
}

// The shell is about to say "Stopped". Only in a terminal run is that true of the agent too.
void pause(Run& run) {
    if (run.job) {
        run.job->hold();
        Waiter::take_pause();
        return run.job->resume_in_foreground();
    }
    write_all(STDERR_FILENO,
              fmt::format("\ncordon: the agent is not paused, and its calls go on; `fg` returns to it, and "
                          "`cordon stop {}` ends it\n",
                          run.folder.id));
    Waiter::take_pause();
}

}  // namespace

void note_server_exits(Run& run, Asked asked) {
    for (RunningServer& server : run.running_servers) {
        if (server.status) continue;
        server.status = server.sandbox->exit_status(Millis(0));
        if (!server.status) continue;
        server.asked = asked;
        run.order({.kind = Order::Kind::server_exit,
                   .server = static_cast<std::uint8_t>(server.index),
                   .status = static_cast<std::uint8_t>(*server.status),
                   .asked = asked});
    }
}

Ending supervise(const Confined& /*proof*/, Run& run) {
    run.admitted = OrderPacket({.kind = Order::Kind::admit}).send(run.guard.orders.get(), &run.admission);
    // A guard that has gone is noticed below.
    if (!run.admitted && errno != EPIPE && errno != ECONNRESET) return Ending::internal_error;
    run.admission = {};
    if (MUTATED(inspector_kill)) ::poll(nullptr, 0, -1);

    FailureGrace grace;
    bool agent_dead = false;
    while (true) {
        std::vector<pollfd> watched{{run.waiter.signals(), POLLIN},
                                    {run.waiter.pauses(), POLLIN},
                                    {agent_dead ? -1 : run.agent->pidfd(), POLLIN},
                                    {run.guard.notices.get(), POLLIN},
                                    {run.watcher.notices.get(), POLLIN},
                                    {run.bridge->pidfd(), POLLIN}};
        for (const Helper& helper : run.helpers) watched.push_back({helper.process.pidfd(), POLLIN});
        for (const RunningServer& server : run.running_servers) {
            if (!server.status) watched.push_back({server.sandbox->pidfd(), POLLIN});
        }
        const Millis wait = std::clamp(time_left(run), Millis(0), pulse_interval);
        ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
        const bool told_to_stop = watched[0].revents != 0;
        const bool told_to_pause = watched[1].revents != 0;
        agent_dead = agent_dead || watched[2].revents != 0;

        if (const Ending cause = cause_from_others(run); cause != Ending::running) return cause;
        if (told_to_stop) return Ending::stopped;
        if (time_left(run) <= Millis(0)) return Ending::deadline;
        if (agent_dead && grace.has_passed(run)) return Ending::agent_exited;
        if (!is_safe(read_core_handler(run.core_pattern.get()), run.config.pin_core_limit))
            return Ending::unsafe_core_pattern;
        note_server_exits(run, Asked::nothing);
        if (run.job) run.job->resume_in_foreground();  // After `bg`, no signal says that `fg` has come.
        if (told_to_pause) pause(run);
    }
}

}  // namespace cordon::inspector
