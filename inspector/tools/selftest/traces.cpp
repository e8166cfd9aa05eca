// What a sandbox could leave behind on the host: a core dump, and a container's log.
#include <sys/resource.h>

#include <csignal>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/runtime/docker/engine.hpp"
#include "inspector/tools/selftest/rig.hpp"

namespace cordon::inspector {
namespace {

// The control must not hand its crash to the host's handler, nor leave a file outside the test's folder.
bool dumps_into_working_folder() {
    const std::string pattern = kernel_text("/proc/sys/kernel/core_pattern");
    rlimit limit{};
    return pattern.size() > 1 && !pattern.starts_with('|') && !pattern.starts_with('@') &&
           !pattern.contains('/') && ::getrlimit(RLIMIT_CORE, &limit) == 0 && limit.rlim_max >= 8 << 20;
}

// The folder in which the daemon keeps a container's log, if it has one, and all else about it.
std::string files_of_container(const json::Value& container) {
    const fs::path hostname(container["HostnamePath"].string());
    if (!hostname.is_absolute()) refuse("Docker does not say where it keeps a container's files");
    return contents_below(hostname.parent_path());
}

// The probe in a container that has a log.
std::string log_of_control(const Rig& rig, const std::string& control) {
    const Engine engine(rig.config.docker_socket);
    const json::Value request = json::Object{
        {"Image", rig.image()},
        {"Entrypoint", json::Array{"/probe", "say", control}},
        {"User", "65534:65534"},
        {"Labels", json::Object{{std::string(run_label), control}}},
        {"HostConfig",
         json::Object{{"NetworkMode", "none"}, {"LogConfig", json::Object{{"Type", "json-file"}}}}}};
    std::string files;
    try {
        const json::Value created =
            engine.demand("create the control", "POST", "/containers/create", json::dump(request));
        const std::string path = fmt::format("/containers/{}", created["Id"].string());
        engine.demand("start the control", "POST", path + "/start");
        engine.demand("wait for the control", "POST", path + "/wait");
        files = files_of_container(engine.demand("inspect the control", "GET", path + "/json"));
    } catch (const Failure&) {
        std::ignore = remove_containers(rig.config.docker_socket, control);
        throw;
    }
    if (!remove_containers(rig.config.docker_socket, control))
        refuse("cannot remove the control's container");
    return files;
}

}  // namespace

void probe_core_dumps(const Rig& rig, Findings& findings) {
    const auto crash = [&rig](bool confined, const std::string& canary, const std::string& folder) {
        return rig
            .finish("the crash", '"' + canary + "\"\n",
                    [&](const std::vector<int>& streams) {
                        return confined ? rig.run({"crash", folder}, {}, streams)
                                        : rig.control({"crash", folder}, streams);
                    })
            .out;
    };
    const bool with_control = dumps_into_working_folder();
    bool works = false;
    if (with_control) {
        const std::string control = new_canary();
        const fs::path folder = rig.folder.path / "crashes";
        fs::create_directory(folder);
        works = crash(false, control, folder).contains("dumped") && contents_below(folder).contains(control);
    }
    // The kernel tells a parent whether it dumped the child, to a file or to a handler alike.
    const bool clean = crash(true, new_canary(), "/tmp").contains("no dump");
    const char* outcome = !clean         ? "THE KERNEL DUMPED IT"
                          : works        ? "no dump"
                          : with_control ? "unknown, as the control left no dump"
                                         : "no dump; no control, as this host would keep its dump";
    const bool passed = clean && works == with_control;
    findings.push_back({"core_dump", "diagnostics", passed ? Finding::pass : Finding::fail, works,
                        fmt::format("a crash after raising the core limit: {}", outcome)});
}

void probe_container_log(const Rig& rig, Findings& findings) {
    if (!rig.config.docker) return;
    const std::string canary = new_canary();
    const std::string control = new_canary();
    const Fd input = make_memory_file('"' + canary + "\"\n");
    const Fd null = open_null();
    Pipe output = make_pipe();
    Process run(rig.run({"hold", "output"}, {}, {input.get(), output.write.get(), null.get()}));
    output.write.reset();
    rig.waiter.await(output.read.get());
    // Meanwhile a logger would have written what the probe said. The files go when the container does.
    const bool works = log_of_control(rig, control).contains(control + ":said");
    const bool leaked = files_of_container(rig.live_container()).contains(canary);
    send_signal(run.pidfd(), SIGTERM);
    rig.waiter.await(run.pidfd());
    findings.push_back(
        judge_exit("container_log", "diagnostics", "the daemon's files about the container", leaked, works));
}

}  // namespace cordon::inspector
