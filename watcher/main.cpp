// cordon-watcher: ends the run when the lease lapses, the deadline passes or a supervisor dies.
// Holds:          two heartbeat pipes, two one-byte notice pipes, pidfds, core_pattern. No payload.
// If compromised: can end the run, or decline to, in which case the inspector still will.
// Arguments:      DEADLINE_MS VICTIMS CORE_LIMIT HELPERS, from the inspector.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <numeric>

#include "common/sys/confine.hpp"
#include "common/sys/core_pattern.hpp"
#include "common/sys/kill.hpp"
#include "common/sys/mutation.hpp"
#include "watcher/lease.hpp"

namespace cordon::watcher {
namespace {

namespace slot = watcher_slot;

constexpr std::array policy{
    allow(SCMP_SYS(read)).on(slot::pulses),
    allow(SCMP_SYS(pread64)).on(slot::core_pattern),
    allow(SCMP_SYS(write)).on(slot::acks),
    allow(SCMP_SYS(write)).on(slot::to_inspector),
    allow(SCMP_SYS(write)).on(slot::to_gatewayd),
    allow(SCMP_SYS(pidfd_send_signal)).arg(1, SIGKILL),  // It can open no pidfd beyond those it was given.
    allow(SCMP_SYS(poll)),
    allow(SCMP_SYS(ppoll)),
    allow(SCMP_SYS(clock_gettime)),
    allow(SCMP_SYS(restart_syscall)),
    allow(SCMP_SYS(exit_group)),
};

Ending hold(const Confined& /*proof*/, Lease lease, Millis deadline, bool core_limit_pinned) {
    // The bridge waits for this first ack, so a slow start is not taken for a failure.
    send_byte(slot::acks, signal_byte::ack);
    std::array<pollfd, 3> watched{
        {{slot::pulses, POLLIN}, {slot::inspector, POLLIN}, {slot::gatewayd, POLLIN}}};
    while (true) {
        const Millis wait = std::clamp(lease.due() - now(), Millis(0), pulse_interval);
        ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
        if (watched[1].revents != 0) return Ending::inspector_lost;
        if (watched[2].revents != 0) return Ending::gateway_lost;
        if (!is_safe(read_core_handler(slot::core_pattern), core_limit_pinned))
            return Ending::unsafe_core_pattern;

        const bool armed = lease.expires.has_value();
        const int heard = receive_byte(slot::pulses);
        lease.deadline = now() + (deadline - since_boot());
        lease = step(lease, heard, now());
        if (lease.ending != Ending::running) return lease.ending;
        if (heard != signal_byte::pulse) continue;
        // Non-blocking: a bridge that stops reading cannot hold this loop.
        send_byte(slot::acks, signal_byte::ack);
        if (!armed) send_byte(slot::to_inspector, signal_byte::armed);
    }
}

}  // namespace
}  // namespace cordon::watcher

int main(int argc, char** argv) {
    using namespace cordon;
    using namespace cordon::watcher;
    if (argc != 5) return 2;
    const auto number = [argv](int index) { return std::strtoll(argv[index], nullptr, 10); };
    std::array<int, max_servers + 2 + max_helpers> slots{};  // The sandbox, the bridge, servers and helpers.
    std::iota(slots.begin(), slots.end(), int{slot::first_victim});
    const auto victims = std::span(slots).first(std::min<std::size_t>(number(2), slots.size()));
    const auto helpers = std::span(slots).subspan(victims.size(), number(4));

    // Failing up to here is safe: admission waits for `armed`.
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(policy);
    if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR || !drop_privileges(uids::watcher, Keep::cap_kill)) return 3;
    const auto proof = confine(filter);
    if (!proof) return 3;

    const Ending why = hold(*proof, Lease{.deadline = Millis::max()}, Millis(number(1)), number(3) == 1);
    if (MUTATED(lease)) ::poll(nullptr, 0, -1);

    // Every ending, success too, takes this path. The cause goes out before the deaths that it explains.
    send_byte(slot::to_inspector, why);
    send_byte(slot::to_gatewayd, why);
    if (!wait_readable(slot::first_victim, Millis(0))) send_byte(slot::to_inspector, found_alive);
    const bool gone = kill_and_confirm(victims);
    const bool retired = retire_gatewayd(slot::gatewayd, why);
    for (const int helper : helpers) std::ignore = wait_readable(helper, Millis(500));
    std::_Exit(kill_and_confirm(helpers) && retired && gone ? 0 : 6);
}
