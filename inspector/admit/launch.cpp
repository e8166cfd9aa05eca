#include "inspector/admit/launch.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/admit/host.hpp"
#include "inspector/host/allowances.hpp"
#include "inspector/host/memory.hpp"
#include "inspector/runtime/docker/container.hpp"

namespace cordon::inspector {
namespace {

// Programs reopen their streams as /dev/stdout and the like, which takes permission on the pipe.
Pipe make_stream(uid_t owner) {
    Pipe pipe = make_pipe();
    if (::geteuid() == 0) must(::fchown(pipe.read.get(), owner, owner), "hand over a pipe");
    return pipe;
}

// For gatewayd's status line: the terminal, opened anew so that it can be non-blocking.
Fd open_status_terminal() {
    const char* kind = std::getenv("TERM");
    const bool wanted =
        ::tcgetpgrp(STDERR_FILENO) == ::getpgrp() && kind != nullptr && kind != std::string_view("dumb");
    Fd terminal(wanted ? ::open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1);
    return terminal ? std::move(terminal) : open_null();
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
    : plumbing{.input = std::move(input), .result = std::move(result)},
      config(std::move(configuration)),
      folder(state),
      waiter(config.plan.limits.duration),
      site{.config = config} {
    config.plan.run = folder.id;
    report = json::Object{{"format", 1},
                          {"run", folder.id},
                          {"ending", info(Ending::running).word},
                          {"version", CORDON_VERSION},
                          {"started", utc_now()},
                          {"config", printable(config.file.string())},
                          {"runtime", config.docker ? "docker" : "bubblewrap"},
                          {"core_limit", config.pin_core_limit ? 1 : 0},
                          {"pid", ::getpid()}};
    if (config.docker) report.set("docker_socket", config.docker_socket.string());
}

void Launch::build() {
    record();
    limit_core_dumps(config.pin_core_limit);
    check_allowances(config);
    check_uids();
    check_landlock();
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
    if (config.docker) create_container();
    agent->inspect(waiter);
    for (auto& step : plumbing.with_agent) step();
    start_bridge_and_watcher();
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

Helper& Launch::start_helper(Role role) {
    if (helpers.size() == max_helpers) reject("a run has at most {} helper processes", max_helpers);
    return helpers.emplace_back(std::move(role));
}

void Launch::await_helpers() {
    for (Helper& helper : helpers) helper.await_report(waiter);
}

void Launch::start_gatewayd() {
    namespace slot = gatewayd_slot;
    Slots slots = std::move(plumbing.guard);
    if (!config.plan.rehearsal) slots.give(STDOUT_FILENO, open_status_terminal());
    slots.lend(STDERR_FILENO, STDERR_FILENO);
    slots.give(slot::plan, make_memory_file(pack(without_keys(config.plan))));
    slots.give(slot::run_folder,
               Fd(must(::openat(folder.handle.get(), ".", O_PATH | O_CLOEXEC), "open the run's folder")));
    slots.give(slot::control, folder.make_control_socket());

    Pipe order = make_pipe(O_NONBLOCK);
    slots.give(slot::orders, std::move(order.read));
    orders = std::move(order.write);
    Pipe notice = make_pipe(O_NONBLOCK);
    slots.give(slot::notices, std::move(notice.write));
    notices = std::move(notice.read);
    Pipe warning = make_pipe(O_NONBLOCK);
    slots.give(slot::from_watcher, std::move(warning.read));
    plumbing.to_gatewayd = std::move(warning.write);
    Pipe link = make_socket_pair();
    slots.give(slot::bridge, std::move(link.read));
    plumbing.bridge.give(bridge_slot::gatewayd, std::move(link.write));

    // Sealed at its size, so that it carries a tally and nothing else.
    tally = make_memory_file(std::string(sizeof(Tally), '\0'));
    must(::fcntl(tally.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK), "seal the tally");
    slots.lend(slot::tally, tally.get());
    plumbing.agent_gate = make_gate_channel();
    slots.lend(slot::agent_gate, plumbing.agent_gate.write.get());
    slots.lend(slot::input, plumbing.input.get());
    slots.lend(slot::result, plumbing.result.get());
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
        plumbing.server_streams.push_back(std::move(in.read));
        plumbing.server_streams.push_back(std::move(out.write));
        // Unless it is shown, nobody reads a server's stderr: it may echo what the server was sent.
        const bool shown = config.plan.servers[server.index].show_stderr && !config.plan.rehearsal;
        Pipe err = shown ? make_stream(server.uid) : Pipe{};
        if (shown) slots.give(next_stderr, std::move(err.read));
        ++next_stderr;
        plumbing.server_streams.push_back(shown ? std::move(err.write) : open_null());
    }
    gatewayd.emplace(Command{.argv = {sibling("cordon-gatewayd"), "serve"},
                             .env = child_environment(),
                             .slots = std::move(slots)});
}

void Launch::check_host() {
    core_pattern = check_core_handler(config.pin_core_limit);
    if (config.docker && config.stdio_servers.empty()) {
        report.set("memory_enforced", true);
        return;
    }
    site.bubblewrap = find_bubblewrap();
    site.cgroups = find_cgroup_parents(config.cgroup_required);
    json::Array parents;
    for (const CgroupParent& parent : site.cgroups) parents.emplace_back(parent.path.string());
    const auto shared_limit = container_memory_limit();
    report.set("memory_enforced", !site.cgroups.empty() || shared_limit.has_value());
    if (shared_limit) report.set("container_memory_limit", *shared_limit);
    report.set("cgroup_parents", std::move(parents));
    record();  // Before there is a cgroup for `reap` to find.
}

void Launch::build_sandboxes() {
    if (!config.docker) {
        if (!plumbing.agent_streams[0]) {
            Pipe in = make_stream(agent_uid), out = make_stream(agent_uid), err = make_stream(agent_uid);
            plumbing.agent_streams = {std::move(in.read), std::move(out.write), std::move(err.write)};
            plumbing.bridge_streams = {std::move(in.write), std::move(out.read), std::move(err.read)};
        }
        const auto [in, out, err] = std::move(plumbing.agent_streams);
        const Blueprint blueprint{.name = "the agent",
                                  .program = config.agent,
                                  .uid = agent_uid,
                                  .gid = agent_uid,
                                  .streams = {in.get(), out.get(), err.get()}};
        agent = std::make_unique<Bubblewrap>(site, blueprint, cgroup_prefix(folder.id) + "agent",
                                             std::move(plumbing.agent_gate));
    }
    for (std::size_t i = 0; i < config.stdio_servers.size(); ++i) build_server(config.stdio_servers[i], i);
}

void Launch::start_servers() {
    for (Bubblewrap& server : servers) server.inspect(waiter);
    for (auto& step : plumbing.with_servers) step();
    for (Bubblewrap& server : servers) {
        server.open_gate();
        server.seal();
    }
    // Held until now, so that gatewayd does not report as mute a server that was never started.
    plumbing.server_streams.clear();
}

void Launch::create_container() {
    // Owned first, so that a container that is refused is confirmed gone too.
    agent = std::make_unique<Container>(config);
    Fd stream = static_cast<Container&>(*agent).create();
    plumbing.bridge_streams = {Fd(must(::fcntl(stream.get(), F_DUPFD_CLOEXEC, 0), "copy a descriptor")),
                               std::move(stream), open_null()};
}

void Launch::build_server(const StdioServer& server, std::size_t index) {
    const Server& planned = config.plan.servers[server.index];
    const Measured measured = measure(server, planned.name);
    if (!planned.sha256.empty() && measured.sha256 != planned.sha256) {
        refuse("server {}: {} has sha256 {}, not the pinned {}; if the change is yours, run `cordon pin`",
               planned.name, measured.path.string(), measured.sha256, planned.sha256);
    }
    on_step("digest of " + planned.name, server.unmeasured ? "unmeasured" : measured.sha256);
    const Fd errors =
        config.plan.rehearsal ? make_memory_file() : std::move(plumbing.server_streams[3 * index + 2]);
    if (config.plan.rehearsal) server_errors.emplace_back(::fcntl(errors.get(), F_DUPFD_CLOEXEC, 0));
    const Blueprint blueprint{.name = "server " + planned.name,
                              .program = server.program,
                              .measured = &measured,
                              .network = server.network,
                              .uid = server.uid,
                              .gid = server.gid,
                              .streams = {plumbing.server_streams[3 * index].get(),
                                          plumbing.server_streams[3 * index + 1].get(), errors.get()}};
    servers.emplace_back(site, blueprint, cgroup_prefix(folder.id) + std::to_string(index),
                         make_gate_channel());
}

void Launch::start_bridge_and_watcher() {
    Pipe pulses = make_pipe(O_NONBLOCK), acks = make_pipe(O_NONBLOCK);
    Command relay{.argv = {sibling("cordon-bridge"), config.docker ? "attach" : "pipes"},
                  .env = child_environment(),
                  .slots = std::move(plumbing.bridge)};
    relay.slots.give(bridge_slot::pulses, std::move(pulses.write));
    relay.slots.give(bridge_slot::acks, std::move(acks.read));
    // A mutant that shares the host's network must not listen there.
    relay.slots.give(bridge_slot::listener,
                     MUTATED(network) ? std::move(make_socket_pair().read) : listen_inside(agent->pid()));
    relay.slots.give(bridge_slot::agent_in, std::move(plumbing.bridge_streams[0]));
    relay.slots.give(bridge_slot::agent_out, std::move(plumbing.bridge_streams[1]));
    relay.slots.give(bridge_slot::agent_err, std::move(plumbing.bridge_streams[2]));
    bridge.emplace(relay);

    namespace slot = watcher_slot;
    Pipe notice = make_pipe(O_NONBLOCK);
    std::vector<int> handles = victims();
    const std::size_t victim_count = handles.size();
    for (const Helper& helper : helpers) handles.push_back(helper.process.pidfd());
    Command command{.argv = {sibling("cordon-watcher"), std::to_string(waiter.deadline().count()),
                             std::to_string(victim_count), config.pin_core_limit ? "1" : "0",
                             std::to_string(helpers.size())},
                    .env = child_environment()};
    command.slots.give(slot::pulses, std::move(pulses.read));
    command.slots.give(slot::acks, std::move(acks.write));
    command.slots.give(slot::to_inspector, std::move(notice.write));
    command.slots.give(slot::to_gatewayd, std::move(plumbing.to_gatewayd));
    command.slots.lend(slot::core_pattern, core_pattern.get());
    command.slots.give(slot::inspector, open_pidfd(::getpid()));
    command.slots.lend(slot::gatewayd, gatewayd->pidfd());
    int next = slot::first_victim;
    for (const int handle : handles) command.slots.lend(next++, handle);
    // The watcher's death resumes a paused inspector, which is then the only one left to kill.
    const Pipe wake = make_tie(::getpid(), SIGCONT);
    command.slots.lend(next++, wake.read.get());
    command.slots.lend(next++, wake.write.get());
    watcher.emplace(command);
    watcher_notices = std::move(notice.read);
}

void Launch::check_confined() const {
    const auto check = [this](std::string_view name, const Process& process, std::uint64_t capabilities) {
        const std::string fault =
            verify_confined(observe_privileges(process.pid()), capabilities, config.pin_core_limit ? 1 : 0);
        if (!fault.empty()) refuse("{} is not confined: {}", name, fault);
    };
    check("cordon-bridge", *bridge, 0);
    check("cordon-watcher", *watcher, 1U << CAP_KILL);
    check("cordon-gatewayd", *gatewayd, 0);
    for (const Helper& helper : helpers) check(helper.name, helper.process, 0);
}

// Any other byte is an ending, and gatewayd has already told the operator of its own.
void Launch::expect(const Fd& pipe, std::uint8_t word, Ending if_dead) const {
    waiter.await(pipe.get());
    const int heard = receive_byte(pipe.get());
    if (heard != word) throw Failure{is_ending(heard) ? static_cast<Ending>(heard) : if_dead, ""};
}

std::vector<int> Launch::victims() const {
    std::vector<int> handles;
    if (agent && agent->pidfd() >= 0) handles.push_back(agent->pidfd());
    if (bridge) handles.push_back(bridge->pidfd());
    for (const Bubblewrap& server : servers) handles.push_back(server.pidfd());
    return handles;
}

void Launch::record() const {
    if (!write_report(folder.report.get(), report))
        refuse("cannot write report.json; free some space, or choose another --state-dir");
}

}  // namespace cordon::inspector
