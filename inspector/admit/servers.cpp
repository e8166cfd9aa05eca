#include "inspector/admit/servers.hpp"

#include <csignal>

#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"

namespace cordon::inspector {
namespace {

pid_t parent_process(pid_t pid) {
    const std::string status = kernel_text(fmt::format("/proc/{}/status", pid));
    return static_cast<pid_t>(proc::number(proc::value(status, "PPid:")).value_or(0));
}

void build_server(Run& run, std::size_t index, const StreamEnds& streams, const Parts& parts) {
    const StdioServer& server = run.config.stdio_servers[index];
    const Server& planned = run.config.plan.servers[server.index];
    const Measured measured = measure(server, planned.name);
    if (!planned.sha256.empty() && measured.sha256 != planned.sha256) {
        refuse("server {}: {} has sha256 {}, not the pinned {}; if the change is yours, run `cordon pin`",
               planned.name, measured.path.string(), measured.sha256, planned.sha256);
    }
    parts.on_step("digest of " + planned.name, server.unmeasured ? "unmeasured" : measured.sha256);
    const auto& [in, out, err] = streams;
    const Blueprint blueprint{.name = "server " + planned.name,
                              .program = server.program,
                              .measured = &measured,
                              .network = server.network,
                              .destinations = planned.destinations,
                              .uid = server.uid,
                              .gid = server.gid,
                              .streams = {in.get(), out.get(), err.get()}};
    run.servers.emplace_back(run.site, blueprint, cgroup_prefix(run.folder.id) + std::to_string(index),
                             make_gate_channel());
}

}  // namespace

void build_servers(Run& run, const std::vector<StreamEnds>& streams, const Parts& parts) {
    for (std::size_t i = 0; i < streams.size(); ++i) build_server(run, i, streams[i], parts);
}

void start_servers(Run& run, Plumbing& plumbing) {
    for (Bubblewrap& server : run.servers) server.inspect(run.waiter);
    for (auto& step : plumbing.with_servers) step();
    for (Bubblewrap& server : run.servers) {
        // While it waits at its gate, the pid can mean no other process.
        run.running_servers.push_back(
            {.index = run.config.stdio_servers[run.running_servers.size()].index,
             .sandbox = &server,
             .program = open_pidfd(server.pid()),
             .init = open_pidfd(parent_process(server.pid())),
             .terminate = make_tie(-must(::getpgid(server.pid()), "find a server"), SIGTERM)});
        server.open_gate();
        server.seal();
    }
}

}  // namespace cordon::inspector
