// cordon-watcher: ends the run when the bridge's heartbeat stops, the deadline passes or another process
// dies. It repeats the inspector's supervision, so that the loss of either leaves no sandbox running.
//
// Holds:          the two heartbeat pipes, channels for one-byte notices, kernel.core_pattern, the guard's
//                 tally, and a pidfd of every process but the inspector and its placers. Under root it keeps
//                 CAP_KILL.
// If compromised: can end the run, or decline to, in which case the inspector still will.
// Arguments:      DEADLINE_MS CLOSING_MS CORE_LIMIT SERVERS HELPERS EXTENSION_MS, from the inspector.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "common/protocol/closing.hpp"
#include "common/protocol/deadline.hpp"
#include "common/sys/confine.hpp"
#include "common/sys/core_pattern.hpp"
#include "common/sys/kill.hpp"
#include "common/sys/mutation.hpp"
#include "watcher/lease.hpp"

namespace cordon::watcher {
namespace {

namespace slot = watcher_slot;

constexpr std::array watcher_rules{
    allow(SCMP_SYS(read)).on(slot::pulses),
    allow(SCMP_SYS(read)).on(slot::from_inspector),
    allow(SCMP_SYS(read)).on(slot::guard_link),
    allow(SCMP_SYS(pread64)).on(slot::core_pattern),
    allow(SCMP_SYS(pread64)).on(slot::tally),
    allow(SCMP_SYS(write)).on(slot::acks),
    allow(SCMP_SYS(write)).on(slot::to_inspector),
    allow(SCMP_SYS(write)).on(slot::guard_link),
    allow(SCMP_SYS(write)).on(slot::wake),
    allow(SCMP_SYS(pidfd_send_signal)).arg(1, SIGKILL),  // It can open no pidfd beyond those it was given.
    allow(SCMP_SYS(poll)),
    allow(SCMP_SYS(ppoll)),
    allow(SCMP_SYS(clock_gettime)),
    allow(SCMP_SYS(restart_syscall)),
    allow(SCMP_SYS(exit_group)),
};

// What the inspector asks the watcher to supervise.
struct Duty {
    Millis deadline, longest_extension, closing_term;
    bool core_limit_pinned;
    std::span<const int> sandboxes;  // The agent, the bridge, then the servers.
    std::span<const int> helpers;
};

bool is_dead(int pidfd) {
    return wait_readable(pidfd, Millis(0));
}

// Answers the bridge's pulses until there is a cause to end the run.
Ending watch(const Confined& /*proof*/, const Duty& duty) {
    // The bridge waits for this first ack, so a slow start is not taken for a failure.
    send_byte(slot::acks, signal_byte::ack);
    std::array<pollfd, 3> watched{
        {{slot::pulses, POLLIN}, {slot::from_inspector, POLLIN}, {slot::guard_link, POLLIN}}};
    Lease lease{};
    bool helper_dead = false;
    while (true) {
        const Millis wait = std::clamp(lease.due() - now(), Millis(0), pulse_interval);
        ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
        // A process names its cause before the deaths that follow from it. So the bridge's pipe is read
        // first and the causes last, and a cause is never mistaken for the loss of the bridge.
        const int heard = receive_byte(slot::pulses);
        const Ending guard_says = cause_in(receive_byte(slot::guard_link), Ending::gateway_lost);
        const Ending inspector_says = cause_in(receive_byte(slot::from_inspector), Ending::inspector_lost);
        if (inspector_says != Ending::running) return inspector_says;
        if (guard_says != Ending::running) return guard_says;
        // A helper also dies when the guard or the inspector does. Its death counts one turn late, so that
        // the true cause has time to show.
        if (std::exchange(helper_dead, std::ranges::any_of(duty.helpers, is_dead)))
            return Ending::helper_lost;
        if (!is_safe(read_core_handler(slot::core_pattern), duty.core_limit_pinned))
            return Ending::unsafe_core_pattern;

        const bool armed = lease.expires.has_value();
        const Millis time = now();
        // A suspend brings the deadline nearer. It costs the lease nothing: the agent was frozen too.
        lease.deadline =
            time + (duty.deadline + read_extension(slot::tally, duty.longest_extension) - since_boot());
        lease = step(lease, heard, time);
        if (lease.ending != Ending::running) return lease.ending;
        if (heard != signal_byte::pulse) continue;
        // Non-blocking: a bridge that stops reading cannot hold this loop.
        send_byte(slot::acks, signal_byte::ack);
        if (!armed) send_byte(slot::to_inspector, signal_byte::armed);
    }
}

// Every ending, success too, takes this path. True once all are confirmed gone.
bool end(Ending cause, const Duty& duty) {
    send_byte(slot::to_inspector, cause);
    send_byte(slot::guard_link, cause);
    if (!is_dead(slot::agent)) send_byte(slot::to_inspector, found_alive);
    const Millis until = now() + guard_grace(cause, duty.closing_term);
    std::ignore = kill_and_confirm(is_orderly(cause) ? duty.sandboxes.first(2) : duty.sandboxes);
    // Only the inspector can learn exit statuses, so it is resumed if it is paused.
    send_byte(slot::wake, cause);

    bool gone = retire(slot::guard, until - now());
    gone = kill_and_confirm(duty.sandboxes) && gone;
    const Millis helpers_until = now() + lingering_term;
    for (const int helper : duty.helpers) gone = retire(helper, helpers_until - now()) && gone;
    return gone;
}

}  // namespace
}  // namespace cordon::watcher

int main(int argc, char** argv) {
    using namespace cordon;
    using namespace cordon::watcher;
    if (argc != 7) return 2;
    const auto number = [argv](int index) { return std::strtoll(argv[index], nullptr, 10); };
    std::array<int, 2 + max_servers + max_helpers> pidfds{};
    std::iota(pidfds.begin(), pidfds.end(), int{slot::agent});
    const std::size_t sandboxes = 2 + std::min<std::size_t>(number(4), max_servers);
    const Duty duty{
        .deadline = Millis(number(1)),
        .longest_extension = Millis(number(6)),
        .closing_term = Millis(number(2)),
        .core_limit_pinned = number(3) == 1,
        .sandboxes = std::span(pidfds).first(sandboxes),
        .helpers = std::span(pidfds).subspan(sandboxes, std::min<std::size_t>(number(5), max_helpers))};

    // Failing up to here is safe: admission waits for `armed`.
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(watcher_rules);
    if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR || !drop_privileges(uids::watcher, Keep::cap_kill)) return 3;
    const auto proof = confine(filter);
    if (!proof) return 3;

    const Ending cause = watch(*proof, duty);
    if (MUTATED(lease)) ::poll(nullptr, 0, -1);
    std::_Exit(end(cause, duty) ? 0 : 6);
}
