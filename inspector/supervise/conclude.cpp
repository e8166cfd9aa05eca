// The inspector's part in the steps of common/protocol/closing.hpp.
#include <fcntl.h>
#include <poll.h>

#include <csignal>

#include "common/protocol/closing.hpp"
#include "common/sys/kill.hpp"
#include "inspector/supervise/supervise.hpp"

namespace cordon::inspector {
namespace {

// Docker closes the agent's stream only after the container has ended. So if the output has ended while the
// container is alive, or was alive until the watcher killed it, the stream was lost.
bool lost_its_stream(const Run& run) {
    if (!run.agent_attached) return false;
    if (!wait_readable(run.agent->pidfd(), Millis(0))) return true;
    // The watcher's `found_alive` may come after a byte for the cause that has not been read yet.
    const int notices = run.watcher.notices.get();
    const int first = receive_byte(notices);
    return first == found_alive || receive_byte(notices) == found_alive;
}

Ending judge_agent(Run& run, bool stream_lost) {
    const auto status = run.agent->exit_status(status_timeout);
    if (!status || (stream_lost && *status == 128 + SIGKILL)) return Ending::runtime_lost;
    run.report.set("agent_status", *status);
    if (*status == 0) return Ending::completed;
    return run.agent->ran_out_of_memory() ? Ending::memory_limit : Ending::agent_failed;
}

// bubblewrap ends the sandbox when its first program exits. That may be a wrapper script, which dies of
// SIGTERM while its child saves. So bubblewrap, which stands outside, is paused first.
void terminate_server(const RunningServer& server) {
    send_signal(server.sandbox->pidfd(), SIGSTOP);
    send_byte(server.terminate.write.get(), signal_byte::ready);
}

// Lets the paused bubblewrap go on once every process in its sandbox has exited. Shortly before SIGKILL it is
// enough that the program itself has.
void release_when_done(const RunningServer& server, Millis elapsed) {
    const bool late = elapsed >= kill_servers_after - Millis(500);
    if (wait_readable((late ? server.program : server.init).get(), Millis(0)))
        send_signal(server.sandbox->pidfd(), SIGCONT);
}

// The guard has closed the servers' stdin. Waits for it to finish, with SIGTERM and then SIGKILL for those
// that stay. Returns the fault that cut this short, if any.
Ending let_servers_save(Run& run, Millis until) {
    const Millis began = now();
    Asked asked = Asked::end_of_input;
    while (now() < until) {
        note_server_exits(run, asked);
        const Asked before = asked;
        if (now() >= began + terminate_servers_after) asked = Asked::sigterm;
        if (now() >= began + kill_servers_after) asked = Asked::sigkill;

        std::vector<pollfd> watched{{run.watcher.process->pidfd(), POLLIN},
                                    {run.guard.process->pidfd(), POLLIN}};
        for (const RunningServer& server : run.running_servers) {
            if (server.status) continue;
            if (asked != before && asked == Asked::sigterm) terminate_server(server);
            if (asked == Asked::sigterm) release_when_done(server, now() - began);
            if (asked != before && asked == Asked::sigkill) send_signal(server.sandbox->pidfd(), SIGKILL);
            watched.push_back({server.sandbox->pidfd(), POLLIN});
        }
        ::poll(watched.data(), watched.size(), 50);
        // A watcher in good order exits only after the guard.
        if (run.guard.process->status()) return Ending::running;
        if (watched[0].revents != 0) return Ending::watcher_lost;
    }
    return Ending::gateway_silent;
}

// Steps 1 to 4. Afterwards `gone` says whether every process is confirmed to have ended.
Ending end_processes(Run& run, Ending cause, bool& gone) {
    const Millis until = now() + run.closing_term();
    const bool stream_lost = cause == Ending::agent_exited && lost_its_stream(run);
    const bool orderly = run.admitted && is_orderly(cause);
    run.order({.kind = Order::Kind::cause, .ending = cause});
    send_byte(run.watcher.orders.get(), cause);
    gone = kill_and_confirm(orderly ? run.agent_and_bridge() : run.sandboxes_and_bridge());

    Ending why = cause == Ending::agent_exited && run.admitted ? judge_agent(run, stream_lost) : cause;
    const bool saving = orderly && gone && is_orderly(why);
    if (orderly) run.order({.kind = saving ? Order::Kind::save : Order::Kind::leave, .ending = why});
    const Ending fault = saving ? let_servers_save(run, until) : Ending::running;
    if (fault != Ending::running) run.order({.kind = Order::Kind::cause, .ending = fault});
    why = prevailing(why, fault);

    gone = kill_and_confirm(run.sandboxes_and_bridge()) && gone;
    const bool silent = cause == Ending::gateway_silent || fault == Ending::gateway_silent;
    if (run.guard.process)
        gone = retire(run.guard.process->pidfd(), silent ? Millis(0) : closing_grace) && gone;
    for (const Helper& helper : run.helpers)
        gone = retire(helper.process.pidfd(), helper.lingers ? lingering_term : Millis(0)) && gone;
    if (run.watcher.process) gone = retire(run.watcher.process->pidfd(), Millis(0)) && gone;
    for (auto* process : {&run.guard.process, &run.bridge, &run.watcher.process}) process->reset();
    run.helpers.clear();
    return why;
}

// Step 5. The audit's ending can differ from `why`, since the guard may have learned of another cause first,
// or have lost a row or a file later. The guard is believed, except that a success needs exit status 0.
Ending agree_with_audit(const Run& run, const Tally& tally, Ending why) {
    // A courier that could not read its key has exited. That is the cause, although the guard saw only the
    // exit.
    if (why == Ending::bad_configuration) return why;
    if (tally.closed == 1) {
        const int row = static_cast<int>(tally.ending & 0xff);
        const bool success =
            row == static_cast<int>(Ending::completed) && run.report["agent_status"].integer() == 0;
        const Ending written = success ? Ending::completed : cause_in(row, why);
        return tally.audit_failed != 0 ? prevailing(written, Ending::audit_failed) : written;
    }
    // A helper dies of the guard's death, and may be seen to go first. A guard that outlives one closes the
    // audit.
    if (why == Ending::helper_lost && run.admitted && tally.audit_failed == 0) why = Ending::gateway_lost;
    if (why == Ending::gateway_lost && run.payload_ran_out_of_memory()) return Ending::gateway_memory;
    return prevailing(why, tally.audit_failed != 0 ? Ending::audit_failed : Ending::gateway_lost);
}

bool remove_remains(Run& run, const Tally& tally) {
    bool gone = !run.agent || run.agent->remove();
    for (Bubblewrap& server : run.servers) gone = server.remove() && gone;
    if (run.payload_group) gone = run.payload_group->remove() && gone;
    // The guard may remove no file.
    if (tally.folded == 1) {
        for (const char* name : {"audit.db-wal", "audit.db-shm"})
            ::unlinkat(run.folder.handle.get(), name, 0);
    }
    return gone;
}

}  // namespace

Ending conclude(Run& run, Ending cause) {
    Ending why = cause;
    bool gone = false;
    try {
        why = end_processes(run, cause, gone);
        const Tally tally = read_tally(run);
        why = agree_with_audit(run, tally, why);
        gone = remove_remains(run, tally) && gone;
    } catch (...) {
        gone = false;  // The report is written all the same, and sends the operator to `reap`.
    }
    // The socket stays while anything else does: it is how `reap` finds the run.
    if (gone) ::unlinkat(run.folder.handle.get(), control_name, 0);
    if (!gone) run.report.set("first_cause", info(std::exchange(why, Ending::cleanup_failed)).word);
    return complete_report(run, why);
}

}  // namespace cordon::inspector
