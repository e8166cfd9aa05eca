#include "inspector/admit/launch.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "common/protocol/closing.hpp"
#include "common/protocol/deadline.hpp"
#include "common/protocol/wire.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/admit/identity.hpp"
#include "inspector/admit/runtimes.hpp"
#include "inspector/host/allowances.hpp"
#include "inspector/host/memory.hpp"

namespace cordon::inspector {
namespace {

// What the guard, the bridge and the helpers that hold payload may use together. Back-pressure keeps them
// below it; the cgroup is for when that fails.
std::uint64_t payload_memory(const Plan& plan) {
    const Limits& limits = plan.limits;
    std::uint64_t total = (256U << 20) + 96 * limits.frame + 4 * limits.input;
    // A stream that the agent leaves unread fills a window in each process, and the sockets between them.
    if (!plan.http.empty() || !plan.models.empty()) total += wire::max_connections * 16 * wire::stream_window;
    // Both are held whole, and copied on their way out.
    if (plan.protocol == Protocol::text && !plan.stream_result) total += 6 * limits.output;
    if (plan.workspace || plan.home) total += 1U << 30;
    return total;
}

// For gatewayd's status line: the terminal, opened anew so that it can be non-blocking.
Fd open_status_terminal() {
    const char* kind = std::getenv("TERM");
    const bool wanted =
        ::tcgetpgrp(STDERR_FILENO) == ::getpgrp() && kind != nullptr && kind != std::string_view("dumb");
    Fd terminal(wanted ? ::open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1);
    return terminal ? std::move(terminal) : open_null();
}

pid_t parent_process(pid_t pid) {
    const std::string status = read_file(AT_FDCWD, fmt::format("/proc/{}/status", pid), 1 << 20).value_or("");
    return static_cast<pid_t>(proc::number(proc::value(status, "PPid:")).value_or(0));
}

std::string utc_now() {
    timespec time{};
    must(::clock_gettime(CLOCK_REALTIME, &time), "read the clock");
    std::tm utc{};
    std::array<char, 32> text{};
    const std::size_t length = std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&time.tv_sec, &utc));
    return fmt::format("{}.{:03}Z", std::string_view(text.data(), length), time.tv_nsec / 1'000'000);
}

}  // namespace

std::vector<std::string> child_environment(const std::vector<std::string>& names) {
    std::vector<std::string> env;
    const auto pass_on = [&env](const std::string& name) {
        if (const char* value = std::getenv(name.c_str())) env.push_back(name + '=' + value);
    };
    std::ranges::for_each(names, pass_on);
#ifdef CORDON_MUTANT
    pass_on("CORDON_MUTATE");
#endif
    return env;
}

Launch::Launch(Config configuration, const fs::path& state, Fd input, Fd result)
    : plumbing{.result = std::move(result)},
      config(std::move(configuration)),
      folder(state),
      waiter(config.plan.limits.duration),
      site{.config = config},
      admission{.input = std::move(input)} {
    config.plan.run = folder.id;
    report = json::Object{{"format", 1},
                          {"run", folder.id},
                          {"ending", info(Ending::running).word},
                          {"version", CORDON_VERSION},
                          {"started", utc_now()},
                          {"config", printable(config.file.string())},
                          {"core_limit", config.pin_core_limit ? 1 : 0},
                          {"pid", ::getpid()}};
    runtime_of(config).describe(config, report);
}

void Launch::build() {
    if (!config.plan.rehearsal) receipt.create_in(folder);
    record();
    limit_core_dumps(config.pin_core_limit);
    check_allowances(config);
    check_uids();
    check_landlock();
    choose_agent_uid();
    make_payload_group();
    add_features();
    // First, so that it loads while the sandboxes are built, and a refusal has its row in the audit.
    start_gatewayd();
    check_host();
    build_sandboxes();
    // No program of the operator's starts until the whole configuration is known to be good.
    expect(notices, signal_byte::configured, Ending::gateway_lost);
    await_helpers();
    on_step("policy and keys", "loaded");
    start_servers();
    start_agent();
    start_bridge();
    start_watcher();
    expect(notices, signal_byte::ready, Ending::gateway_lost);
    expect(watcher_notices, signal_byte::armed, Ending::watcher_lost);
    await_helpers();
    check_confined();
    on_step("supervisors", "watcher armed; bridge, watcher and gatewayd confined");

    core_pattern = check_core_handler(config.pin_core_limit);
    agent->inspect(waiter);
    on_step("sandbox", "built, and the kernel shows it as configured");
    report.set("built", true);
    record();
    agent->seal();
    plumbing = {};
}

void Launch::choose_agent_uid() {
    Identity identity = claim_agent_identity();
    config.agent_uid = identity.uid;
    agent_uid_claim = std::move(identity.claim);
    report.set("agent_uid", ::geteuid() == 0 ? identity.uid : ::geteuid());
}

void Launch::make_payload_group() {
    site.cgroups = find_cgroup_parents(false);
    json::Array parents;
    for (const CgroupParent& parent : site.cgroups) parents.emplace_back(parent.path.string());
    report.set("cgroup_parents", std::move(parents));
    // `reap` finds a run by its socket, and the run's cgroups by its report. So both come before the first.
    plumbing.guard.give(gatewayd_slot::control, folder.make_control_socket());
    record();
    payload_group.emplace(site.cgroups, cgroup_prefix(folder.id) + "payload",
                          Limits{.memory = payload_memory(config.plan), .processes = 2 + max_helpers});
}

Helper& Launch::start_helper(Role role) {
    if (helpers.size() == max_helpers) reject("a run has at most {} helper processes", max_helpers);
    if (role.holds_payload) payload_group->hold(role.command);
    return helpers.emplace_back(std::move(role));
}

void Launch::await_helpers() {
    for (Helper& helper : helpers) helper.await_report(waiter);
}

void Launch::start_gatewayd() {
    namespace slot = gatewayd_slot;
    Slots slots = std::move(plumbing.guard);
    if (!config.plan.rehearsal && config.plan.protocol != Protocol::terminal)
        slots.give(STDOUT_FILENO, open_status_terminal());
    slots.lend(STDERR_FILENO, STDERR_FILENO);
    slots.give(slot::plan, make_memory_file(pack(without_keys(config.plan))));
    slots.give(slot::run_folder,
               Fd(must(::openat(folder.handle.get(), ".", O_PATH | O_CLOEXEC), "open the run's folder")));

    Pipe channel = make_socket_pair(SOCK_SEQPACKET);
    slots.give(slot::orders, std::move(channel.read));
    orders = std::move(channel.write);
    Pipe notice = make_pipe(O_NONBLOCK);
    slots.give(slot::notices, std::move(notice.write));
    notices = std::move(notice.read);
    Pipe warning = make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK);
    slots.give(slot::watcher, std::move(warning.read));
    plumbing.watcher.give(watcher_slot::guard_link, std::move(warning.write));
    Pipe link = make_payload_link();
    slots.give(slot::bridge, std::move(link.read));
    plumbing.bridge.give(bridge_slot::gatewayd, std::move(link.write));

    // Sealed at its size, so that it carries a tally and nothing else.
    tally = make_memory_file(std::string(sizeof(Tally), '\0'));
    must(::fcntl(tally.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK), "seal the tally");
    slots.lend(slot::tally, tally.get());
    slots.give(slot::result, std::move(plumbing.result));
    // No file that the guard opens may take one of these numbers.
    for (int unused = slot::screen; unused < slot::first_server; ++unused) {
        if (!slots.has(unused)) slots.give(unused, open_null());
    }

    int next = slot::first_server;
    int next_stderr = slot::first_server_stderr;
    for (const StdioServer& server : config.stdio_servers) {
        Pipe in = make_stream(server.uid), out = make_stream(server.uid);
        slots.give(next++, std::move(in.write));
        slots.give(next++, std::move(out.read));
        // Unless it is shown, nobody reads a server's stderr in a run: it may echo what the server was sent.
        Pipe err{.write = open_null()};
        if (config.plan.rehearsal) {
            err.read = make_memory_file();
            err.write = copy_of(err.read.get());
        } else if (config.plan.servers[server.index].show_stderr) {
            err = make_stream(server.uid);
        }
        if (err.read) slots.give(next_stderr, std::move(err.read));
        ++next_stderr;
        plumbing.server_streams.push_back({std::move(in.read), std::move(out.write), std::move(err.write)});
    }
    Command command{
        .argv = {sibling("cordon-gatewayd"), "serve"}, .env = child_environment(), .slots = std::move(slots)};
    payload_group->hold(command);
    gatewayd.emplace(command);
}

void Launch::check_host() {
    core_pattern = check_core_handler(config.pin_core_limit);
    if (!runtime_of(config).builds_on_host && config.stdio_servers.empty()) {
        report.set("memory_enforced", true);
        return;
    }
    site.bubblewrap = find_bubblewrap();
    const auto shared_limit = container_memory_limit();
    const bool enforced = !site.cgroups.empty() || shared_limit.has_value();
    if (!enforced && config.cgroup_required) refuse_without_cgroups();
    report.set("memory_enforced", enforced);
    if (shared_limit) report.set("container_memory_limit", *shared_limit);
}

void Launch::build_sandboxes() {
    Pipe gate = make_gate_channel();
    admission.gate = copy_of(gate.write.get());
    agent = runtime_of(config).make(*this, std::move(gate));
    for (std::size_t i = 0; i < config.stdio_servers.size(); ++i) build_server(config.stdio_servers[i], i);
}

void Launch::start_servers() {
    for (Bubblewrap& server : servers) server.inspect(waiter);
    for (auto& step : plumbing.with_servers) step();
    for (Bubblewrap& server : servers) {
        // While it waits at its gate, the pid can mean no other process.
        running_servers.push_back(
            {.index = config.stdio_servers[running_servers.size()].index,
             .sandbox = &server,
             .program = open_pidfd(server.pid()),
             .init = open_pidfd(parent_process(server.pid())),
             .terminate = make_tie(-must(::getpgid(server.pid()), "find a server"), SIGTERM)});
        server.open_gate();
        server.seal();
    }
    // Held until now, so that the guard does not report as mute a server that was never started.
    plumbing.server_streams.clear();
}

void Launch::start_agent() {
    if (Fd stream = agent->create()) {
        agent_attached = true;
        plumbing.bridge_streams = {copy_of(stream.get()), std::move(stream), open_null()};
    }
    agent->inspect(waiter);
    for (auto& step : plumbing.with_agent) step();
}

void Launch::build_server(const StdioServer& server, std::size_t index) {
    const Server& planned = config.plan.servers[server.index];
    const Measured measured = measure(server, planned.name);
    if (!planned.sha256.empty() && measured.sha256 != planned.sha256) {
        refuse("server {}: {} has sha256 {}, not the pinned {}; if the change is yours, run `cordon pin`",
               planned.name, measured.path.string(), measured.sha256, planned.sha256);
    }
    on_step("digest of " + planned.name, server.unmeasured ? "unmeasured" : measured.sha256);
    const auto& [in, out, err] = plumbing.server_streams[index];
    const Blueprint blueprint{.name = "server " + planned.name,
                              .program = server.program,
                              .measured = &measured,
                              .network = server.network,
                              .destinations = planned.destinations,
                              .uid = server.uid,
                              .gid = server.gid,
                              .streams = {in.get(), out.get(), err.get()}};
    servers.emplace_back(site, blueprint, cgroup_prefix(folder.id) + std::to_string(index),
                         make_gate_channel());
}

void Launch::start_bridge() {
    namespace slot = bridge_slot;
    Command command{.argv = {sibling("cordon-bridge"), agent_attached ? "attach" : "pipes"},
                    .env = child_environment(),
                    .slots = std::move(plumbing.bridge)};
    Pipe pulses = make_pipe(O_NONBLOCK);
    command.slots.give(slot::pulses, std::move(pulses.write));
    plumbing.watcher.give(watcher_slot::pulses, std::move(pulses.read));
    Pipe acks = make_pipe(O_NONBLOCK);
    command.slots.give(slot::acks, std::move(acks.read));
    plumbing.watcher.give(watcher_slot::acks, std::move(acks.write));
    // A mutant that shares the host's network must not listen there.
    command.slots.give(slot::listener,
                       MUTATED(network) ? std::move(make_socket_pair().read) : listen_inside(agent->pid()));
    command.slots.give(slot::agent_in, std::move(plumbing.bridge_streams[0]));
    command.slots.give(slot::agent_out, std::move(plumbing.bridge_streams[1]));
    command.slots.give(slot::agent_err, std::move(plumbing.bridge_streams[2]));
    payload_group->hold(command);
    bridge.emplace(command);
}

void Launch::start_watcher() {
    namespace slot = watcher_slot;
    Slots slots = std::move(plumbing.watcher);
    Pipe notice = make_pipe(O_NONBLOCK);
    slots.give(slot::to_inspector, std::move(notice.write));
    watcher_notices = std::move(notice.read);
    // Its EOF tells the watcher of our death. A pidfd would also let the watcher cause it.
    Pipe cause = make_pipe(O_NONBLOCK);
    slots.give(slot::from_inspector, std::move(cause.read));
    to_watcher = std::move(cause.write);
    slots.lend(slot::core_pattern, core_pattern.get());
    slots.lend(slot::tally, tally.get());
    // The watcher's death resumes a paused inspector, which is then the only one left to kill.
    Pipe wake = make_tie(::getpid(), SIGCONT);
    slots.give(slot::wake, std::move(wake.read));
    slots.give(slot::wake_peer, std::move(wake.write));

    slots.lend(slot::guard, gatewayd->pidfd());
    slots.lend(slot::agent, agent->pidfd());
    slots.lend(slot::bridge, bridge->pidfd());
    int next = slot::first_server;
    for (const Bubblewrap& server : servers) slots.lend(next++, server.pidfd());
    for (const Helper& helper : helpers) slots.lend(next++, helper.process.pidfd());
    // A helper that lingers may outlive the inspector, but not the watcher as well.
    for (const Helper& helper : helpers) {
        if (!helper.lingers || !helper.tie().read) continue;
        slots.lend(next++, helper.tie().read.get());
        slots.lend(next++, helper.tie().write.get());
    }
    Command command{.argv = {sibling("cordon-watcher"), std::to_string(waiter.deadline().count()),
                             std::to_string(closing_term().count()), config.pin_core_limit ? "1" : "0",
                             std::to_string(servers.size()), std::to_string(helpers.size()),
                             std::to_string(longest_extension(config.plan).count())},
                    .env = child_environment(),
                    .slots = std::move(slots)};
    try {
        watcher.emplace(command);
    } catch (const Failure&) {
        // Closing these now would tell the guard of a lost watcher before it has heard the true cause.
        plumbing.watcher = std::move(command.slots);
        throw;
    }
}

void Launch::check_confined() const {
    const auto check = [this](std::string_view name, const Process& process, Confinement expected) {
        const std::string fault =
            verify_confined(observe_privileges(process.pid()), expected, config.pin_core_limit ? 1 : 0);
        if (!fault.empty()) refuse("{} is not confined: {}", name, fault);
    };
    check("cordon-bridge", *bridge, {.has_loop = true});
    check("cordon-watcher", *watcher, {.capabilities = 1U << CAP_KILL});
    check("cordon-gatewayd", *gatewayd, {.has_loop = true});
    for (const Helper& helper : helpers) {
        if (!helper.confined) continue;
        check(helper.name, helper.process,
              {.capabilities = helper.capabilities, .has_loop = helper.has_loop});
    }
}

// Any other byte is an ending, and gatewayd has already told the operator of its own.
void Launch::expect(const Fd& pipe, std::uint8_t word, Ending if_dead) const {
    waiter.await(pipe.get());
    const int heard = receive_byte(pipe.get());
    if (heard != word) throw Failure{is_ending(heard) ? static_cast<Ending>(heard) : if_dead, ""};
}

Millis Launch::closing_term() const {
    return cordon::closing_term(config.plan.workspace || config.plan.home);
}

bool Launch::payload_ran_out_of_memory() const {
    return payload_group && payload_group->ran_out_of_memory();
}

std::vector<int> Launch::agent_and_bridge() const {
    std::vector<int> handles;
    if (agent && agent->pidfd() >= 0) handles.push_back(agent->pidfd());
    if (bridge) handles.push_back(bridge->pidfd());
    return handles;
}

std::vector<int> Launch::victims() const {
    std::vector<int> handles = agent_and_bridge();
    for (const Bubblewrap& server : servers) handles.push_back(server.pidfd());
    return handles;
}

void Launch::record() const {
    if (!write_report(folder.report.get(), report))
        refuse("cannot write report.json; free some space, or choose another --state-dir");
}

}  // namespace cordon::inspector
