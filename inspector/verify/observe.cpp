// Gathers what the verifier judges. Whatever cannot be read stays empty, which fails its check.
#include <fcntl.h>

#include <filesystem>

#include "common/sys/fd.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {
namespace {

std::string kernel_text(const std::string& path) {
    return read_file(AT_FDCWD, path, 64 << 20).value_or("");
}

std::string link_target(const std::string& path) {
    std::error_code unreadable;
    return std::filesystem::read_symlink(path, unreadable);
}

void observe_cgroup(const std::string& base, Observed& seen) {
    static const auto own_mounts = proc::mounts(kernel_text("/proc/self/mountinfo"));
    const std::string membership = kernel_text(base + "/cgroup");
    if (const auto group = proc::group_of(membership, own_mounts, "pids")) {
        seen.processes = proc::number(kernel_text(group->folder + "/pids.max"));
    }
    if (const auto group = proc::group_of(membership, own_mounts, "memory")) {
        seen.memory = proc::number(
            kernel_text(group->folder + (group->unified ? "/memory.max" : "/memory.limit_in_bytes")));
        seen.swap = proc::number(kernel_text(
            group->folder + (group->unified ? "/memory.swap.max" : "/memory.memsw.limit_in_bytes")));
        // v1 limits memory and swap together.
        if (!group->unified && seen.swap) *seen.swap -= seen.memory.value_or(0);
    }
    seen.host_has_swap = proc::split(kernel_text("/proc/swaps"), "\n").size() > 1;
}

}  // namespace

Observed observe_privileges(pid_t pid) {
    static const auto own_filters =
        proc::number(proc::value(kernel_text("/proc/self/status"), "Seccomp_filters:"));
    const std::string base = "/proc/" + std::to_string(pid);
    return {.status = kernel_text(base + "/status"),
            .limits = kernel_text(base + "/limits"),
            .inherited_filters = own_filters.value_or(0)};
}

Observed observe(pid_t pid) {
    const std::string base = "/proc/" + std::to_string(pid);
    Observed seen = observe_privileges(pid);
    seen.mountinfo = kernel_text(base + "/mountinfo");
    seen.net_dev = kernel_text(base + "/net/dev");
    for (const char* name : {"net", "mnt", "pid", "ipc", "uts"}) {
        const std::string theirs = link_target(base + "/ns/" + name);
        if (theirs.empty() || theirs == link_target(std::string("/proc/self/ns/") + name)) {
            seen.shared_namespaces.emplace_back(name);
        }
    }
    std::error_code unreadable;
    for (std::filesystem::directory_iterator next(base + "/fd", unreadable), end; next != end;
         next.increment(unreadable)) {
        seen.descriptors[std::stoi(next->path().filename())] = link_target(next->path());
    }
    observe_cgroup(base, seen);
    return seen;
}

}  // namespace cordon::inspector
