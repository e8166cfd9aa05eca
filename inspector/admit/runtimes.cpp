#include "inspector/admit/runtimes.hpp"

#include "common/text/failure.hpp"
#include "inspector/runtime/docker/container.hpp"

namespace cordon::inspector {
namespace {

void describe_bubblewrap(const Config& /*config*/, json::Value& report) {
    report.set("runtime", "bubblewrap");
}

std::unique_ptr<Sandbox> make_bubblewrap(Run& run, Plumbing& plumbing, Pipe gate) {
    const uid_t uid = run.config.agent_uid;
    Pipe in = make_stream(uid), out = make_stream(uid), err = make_stream(uid);
    plumbing.bridge_streams = {std::move(in.write), std::move(out.read), std::move(err.read)};
    const Blueprint blueprint{.name = "the agent",
                              .program = run.config.agent,
                              .uid = uid,
                              .gid = uid,
                              .streams = {in.read.get(), out.write.get(), err.write.get()},
                              .prepared = plumbing.agent_mounts};
    return std::make_unique<Bubblewrap>(run.site, blueprint, cgroup_prefix(run.folder.id) + "agent",
                                        std::move(gate));
}

void describe_docker(const Config& config, json::Value& report) {
    report.set("runtime", "docker");
    report.set("docker_socket", config.docker_socket.string());
}

// A container has no gate: it runs from its first inspection, and waits for its input.
std::unique_ptr<Sandbox> make_container(Run& run, Plumbing& /*plumbing*/, Pipe /*gate*/) {
    return std::make_unique<Container>(run.config);
}

}  // namespace

const Runtime& runtime_of(const Config& config) {
    static constexpr Runtime bubblewrap{true, describe_bubblewrap, make_bubblewrap};
    static constexpr Runtime docker{false, describe_docker, make_container};
    return config.docker ? docker : bubblewrap;
}

Pipe make_stream(uid_t owner) {
    Pipe pipe = make_pipe();
    if (::geteuid() == 0) must(::fchown(pipe.read.get(), owner, owner), "hand over a pipe");
    return pipe;
}

}  // namespace cordon::inspector
