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
#include "inspector/admit/host.hpp"
#include "inspector/runtime/docker/container.hpp"

namespace cordon::inspector {
namespace {

// A child inherits only what is named here.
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

Launch::Launch(Config configuration, const fs::path& state, Fd input, Fd result)
    : config(std::move(configuration)),
      folder(state),
      patience(config.plan.limits.duration),
      site{.config = config},
      plumbing_{.input = std::move(input), .result = std::move(result)} {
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
    check_uids();
    check_landlock();
    // First, so that it loads while the sandboxes are built, and a refusal has its row in the audit.
    start_gatewayd();
    check_host();
    build_sandboxes();
    // No program of the operator's starts until the whole configuration is known to be good.
    expect(notices, signal_byte::configured, Ending::gateway_lost);
    on_step("policy and keys", "loaded");
    // Servers start while a container does; the supervisors start while the servers' sandboxes are finished.
    if (config.docker) {
        start_servers();
        create_container();
    }
    agent->inspect(patience);
    start_bridge_and_watcher();
    if (!config.docker) start_servers();
    expect(notices, signal_byte::ready, Ending::gateway_lost);
    expect(watcher_notices, signal_byte::armed, Ending::watcher_lost);
    check_confined();
    on_step("supervisors", "watcher armed; bridge, watcher and gatewayd confined");

    core_pattern = check_core_handler(config.pin_core_limit);
    agent->inspect(patience);
    on_step("sandbox", "built, and the kernel shows it as configured");
    report.set("built", true);
    record();
    agent->seal();
    plumbing_ = {};
}

void Launch::start_gatewayd() {
    const Fd null = open_null();
    const Fd status = config.plan.rehearsal ? open_null() : open_status_terminal();
    const Fd plan = make_memory_file(pack(config.plan));
    const Fd place(must(::openat(folder.handle.get(), ".", O_PATH | O_CLOEXEC), "open the run's folder"));
    const Fd control = folder.make_control_socket();
    Pipe order = make_pipe(O_NONBLOCK), notice = make_pipe(O_NONBLOCK), warning = make_pipe(O_NONBLOCK);
    Pipe link = make_socket_pair();
    // Sealed at its size, so that it carries a tally and nothing else.
    tally = make_memory_file(std::string(sizeof(Tally), '\0'));
    must(::fcntl(tally.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK), "seal the tally");
    plumbing_.agent_gate = make_gate_channel();

    std::vector<std::string> secrets;
    for (const Endpoint* endpoint : config.plan.endpoints()) {
        for (const SecretHeader& header : endpoint->headers) secrets.push_back(header.value.variable);
    }
    Command command{
        .argv = {sibling("cordon-gatewayd"), "serve"},
        .env = child_environment(secrets),
        .slots = {null.get(), status.get(), STDERR_FILENO, plan.get(), order.read.get(), notice.write.get(),
                  warning.read.get(), link.read.get(), tally.get(), place.get(), control.get(),
                  plumbing_.input.get(), plumbing_.result.get(), plumbing_.agent_gate.write.get()}};
    std::vector<Fd> its_ends;
    for (const StdioServer& server : config.stdio_servers) {
        Pipe in = make_stream(server.uid), out = make_stream(server.uid);
        command.slots.push_back(its_ends.emplace_back(std::move(in.write)).get());
        command.slots.push_back(its_ends.emplace_back(std::move(out.read)).get());
        plumbing_.server_streams.push_back(std::move(in.read));
        plumbing_.server_streams.push_back(std::move(out.write));
    }
    gatewayd.emplace(command);
    orders = std::move(order.write);
    notices = std::move(notice.read);
    plumbing_.to_gatewayd = std::move(warning.write);
    plumbing_.bridge_socket = std::move(link.write);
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
    report.set("memory_enforced", !site.cgroups.empty());
    report.set("cgroup_parents", std::move(parents));
    record();  // Before there is a cgroup for `reap` to find.
}

void Launch::build_sandboxes() {
    if (!config.docker) {
        Pipe in = make_stream(uids::agent), out = make_stream(uids::agent), err = make_stream(uids::agent);
        const Blueprint blueprint{.name = "the agent",
                                  .program = config.agent,
                                  .uid = uids::agent,
                                  .gid = uids::agent,
                                  .streams = {in.read.get(), out.write.get(), err.write.get()}};
        agent = std::make_unique<Bubblewrap>(site, blueprint, cgroup_prefix(folder.id) + "agent",
                                             std::move(plumbing_.agent_gate));
        plumbing_.agent_streams = {std::move(in.write), std::move(out.read), std::move(err.read)};
    }
    for (std::size_t i = 0; i < config.stdio_servers.size(); ++i) build_server(config.stdio_servers[i], i);
}

void Launch::start_servers() {
    for (Bubblewrap& server : servers) server.inspect(patience);
    for (Bubblewrap& server : servers) {
        server.open_gate();
        server.seal();
    }
    // Held until now, so that gatewayd does not report as mute a server that was never started.
    plumbing_.server_streams.clear();
}

void Launch::create_container() {
    // Owned first, so that a container that is refused is confirmed gone too.
    agent = std::make_unique<Container>(config);
    Fd stream = static_cast<Container&>(*agent).create();
    plumbing_.agent_streams = {Fd(must(::fcntl(stream.get(), F_DUPFD_CLOEXEC, 0), "copy a descriptor")),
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
    // In a run nobody reads a server's stderr: it may echo what the server was sent.
    const Fd errors = config.plan.rehearsal ? make_memory_file() : open_null();
    if (config.plan.rehearsal) server_errors.emplace_back(::fcntl(errors.get(), F_DUPFD_CLOEXEC, 0));
    const Blueprint blueprint{.name = "server " + planned.name,
                              .program = server.program,
                              .measured = &measured,
                              .network = server.network,
                              .uid = server.uid,
                              .gid = server.gid,
                              .streams = {plumbing_.server_streams[2 * index].get(),
                                          plumbing_.server_streams[2 * index + 1].get(), errors.get()}};
    servers.emplace_back(site, blueprint, cgroup_prefix(folder.id) + std::to_string(index),
                         make_gate_channel());
}

void Launch::start_bridge_and_watcher() {
    const Fd null = open_null();
    // A mutant that shares the host's network must not listen there.
    const Fd listener = MUTATED(network) ? std::move(make_socket_pair().read) : listen_inside(agent->pid());
    const Pipe pulses = make_pipe(O_NONBLOCK), acks = make_pipe(O_NONBLOCK);
    const auto& [in, out, err] = plumbing_.agent_streams;
    bridge.emplace(
        Command{.argv = {sibling("cordon-bridge"), config.docker ? "attach" : "pipes"},
                .env = child_environment({}),
                .slots = {null.get(), null.get(), null.get(), pulses.write.get(), acks.read.get(),
                          plumbing_.bridge_socket.get(), listener.get(), in.get(), out.get(), err.get()}});

    Pipe notice = make_pipe(O_NONBLOCK);
    const Fd self = open_pidfd(::getpid());
    const std::vector<int> handles = victims();
    Command command{
        .argv = {sibling("cordon-watcher"), std::to_string(patience.deadline().count()),
                 std::to_string(handles.size()), config.pin_core_limit ? "1" : "0"},
        .env = child_environment({}),
        .slots = {null.get(), null.get(), null.get(), pulses.read.get(), acks.write.get(), notice.write.get(),
                  plumbing_.to_gatewayd.get(), core_pattern.get(), self.get(), gatewayd->pidfd()}};
    command.slots.insert(command.slots.end(), handles.begin(), handles.end());
    // The watcher's death resumes a paused inspector, which is then the only one left to kill.
    const Pipe wake = make_tie(::getpid(), SIGCONT);
    command.slots.insert(command.slots.end(), {wake.read.get(), wake.write.get()});
    watcher.emplace(command);
    watcher_notices = std::move(notice.read);
}

void Launch::check_confined() const {
    for (const auto& [name, process] :
         {std::pair{"bridge", &bridge}, {"watcher", &watcher}, {"gatewayd", &gatewayd}}) {
        const std::string fault =
            verify_confined(observe_privileges((*process)->pid()), process == &watcher ? 1U << CAP_KILL : 0,
                            config.pin_core_limit ? 1 : 0);
        if (!fault.empty()) refuse("cordon-{} is not confined: {}", name, fault);
    }
}

// Any other byte is an ending, and gatewayd has already told the operator of its own.
void Launch::expect(const Fd& pipe, std::uint8_t word, Ending if_dead) const {
    patience.await(pipe.get());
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
