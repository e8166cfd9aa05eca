#include "inspector/admit/supervisors.hpp"

#include <fcntl.h>
#include <linux/capability.h>

#include <csignal>

#include "common/protocol/deadline.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/admit/runtimes.hpp"

namespace cordon::inspector {

GuardEnds start_guard(Run& run, Slots slots, Fd result, const Parts& parts) {
    namespace slot = gatewayd_slot;
    GuardEnds ends;
    slots.lend(STDERR_FILENO, STDERR_FILENO);
    slots.give(slot::plan, make_memory_file(pack(without_keys(run.config.plan))));
    slots.give(slot::run_folder,
               Fd(must(::openat(run.folder.handle.get(), ".", O_PATH | O_CLOEXEC), "open the run's folder")));

    Pipe channel = make_socket_pair(SOCK_SEQPACKET);
    slots.give(slot::orders, std::move(channel.read));
    run.guard.orders = std::move(channel.write);
    Pipe notice = make_pipe(O_NONBLOCK);
    slots.give(slot::notices, std::move(notice.write));
    run.guard.notices = std::move(notice.read);
    Pipe warning = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
    slots.give(slot::watcher, std::move(warning.read));
    ends.watcher = std::move(warning.write);
    Pipe link = make_payload_link();
    slots.give(slot::bridge, std::move(link.read));
    ends.bridge = std::move(link.write);

    run.tally = make_record_file(sizeof(Tally));
    slots.lend(slot::tally, run.tally.get());
    slots.give(slot::result, std::move(result));
    // No file that the guard opens may take one of these numbers.
    for (int unused = slot::screen; unused < slot::first_server; ++unused) {
        if (!slots.has(unused)) slots.give(unused, open_null());
    }

    int next = slot::first_server;
    int next_stderr = slot::first_server_stderr;
    for (const StdioServer& server : run.config.stdio_servers) {
        Pipe in = make_stream(server.uid), out = make_stream(server.uid);
        slots.give(next++, std::move(in.write));
        slots.give(next++, std::move(out.read));
        Pipe err = parts.make_server_stderr(run.config.plan.servers[server.index], server.uid);
        if (err.read) slots.give(next_stderr, std::move(err.read));
        ++next_stderr;
        ends.servers.push_back({std::move(in.read), std::move(out.write), std::move(err.write)});
    }
    Command command{
        .argv = {sibling("cordon-gatewayd"), "serve"}, .env = child_environment(), .slots = std::move(slots)};
    run.payload_group->hold(command);
    run.guard.process.emplace(command);
    return ends;
}

BridgeEnds start_bridge(Run& run, Slots slots, StreamEnds agent, Fd guard) {
    namespace slot = bridge_slot;
    slots.give(slot::gatewayd, std::move(guard));
    Pipe pulses = make_pipe(O_NONBLOCK);
    slots.give(slot::pulses, std::move(pulses.write));
    Pipe acks = make_pipe(O_NONBLOCK);
    slots.give(slot::acks, std::move(acks.read));
    // A mutant that shares the host's network must not listen there.
    slots.give(slot::listener,
               MUTATED(network) ? std::move(make_socket_pair().read) : listen_inside(run.agent->pid()));
    slots.give(slot::agent_in, std::move(agent[0]));
    slots.give(slot::agent_out, std::move(agent[1]));
    slots.give(slot::agent_err, std::move(agent[2]));
    Command command{.argv = {sibling("cordon-bridge"), run.agent_attached ? "attach" : "pipes"},
                    .env = child_environment(),
                    .slots = std::move(slots)};
    run.payload_group->hold(command);
    run.bridge.emplace(command);
    return {std::move(pulses.read), std::move(acks.write)};
}

void start_watcher(Run& run, const Fd& guard, const BridgeEnds& bridge) {
    namespace slot = watcher_slot;
    Slots slots;
    slots.lend(slot::guard_link, guard.get());
    slots.lend(slot::pulses, bridge.pulses.get());
    slots.lend(slot::acks, bridge.acks.get());
    Pipe notice = make_pipe(O_NONBLOCK);
    slots.give(slot::to_inspector, std::move(notice.write));
    run.watcher.notices = std::move(notice.read);
    // Its EOF tells the watcher of our death. A pidfd would also let the watcher cause it.
    Pipe cause = make_pipe(O_NONBLOCK);
    slots.give(slot::from_inspector, std::move(cause.read));
    run.watcher.orders = std::move(cause.write);
    slots.lend(slot::core_pattern, run.core_pattern.get());
    slots.lend(slot::tally, run.tally.get());
    // The watcher's death resumes a paused inspector, which is then the only one left to kill.
    Pipe wake = make_tie(::getpid(), SIGCONT);
    slots.give(slot::wake, std::move(wake.read));
    slots.give(slot::wake_peer, std::move(wake.write));

    slots.lend(slot::guard, run.guard.process->pidfd());
    slots.lend(slot::agent, run.agent->pidfd());
    slots.lend(slot::bridge, run.bridge->pidfd());
    int next = slot::first_server;
    for (const Bubblewrap& server : run.servers) slots.lend(next++, server.pidfd());
    for (const Helper& helper : run.helpers) slots.lend(next++, helper.process.pidfd());
    // A helper that lingers may outlive the inspector, but not the watcher as well.
    for (const Helper& helper : run.helpers) {
        if (!helper.lingers || !helper.tie().read) continue;
        slots.lend(next++, helper.tie().read.get());
        slots.lend(next++, helper.tie().write.get());
    }
    const Command command{
        .argv = {sibling("cordon-watcher"), std::to_string(run.waiter.deadline().count()),
                 std::to_string(run.closing_term().count()), run.config.pin_core_limit ? "1" : "0",
                 std::to_string(run.servers.size()), std::to_string(run.helpers.size()),
                 std::to_string(longest_extension(run.config.plan).count())},
        .env = child_environment(),
        .slots = std::move(slots)};
    run.watcher.process.emplace(command);
}

void check_confined(const Run& run) {
    const auto check = [&run](std::string_view name, const Process& process, Confinement expected) {
        const std::string fault =
            verify_confined(observe_privileges(process.pid()), expected, run.config.pin_core_limit ? 1 : 0);
        if (!fault.empty()) refuse("{} is not confined: {}", name, fault);
    };
    check("cordon-bridge", *run.bridge, {.has_loop = true});
    check("cordon-watcher", *run.watcher.process, {.capabilities = 1U << CAP_KILL});
    check("cordon-gatewayd", *run.guard.process, {.has_loop = true});
    for (const Helper& helper : run.helpers) {
        if (!helper.confined) continue;
        check(helper.name, helper.process,
              {.capabilities = helper.capabilities, .has_loop = helper.has_loop});
    }
}

}  // namespace cordon::inspector
