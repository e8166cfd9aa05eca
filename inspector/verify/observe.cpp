// Gathers what the verifier judges. Whatever cannot be read stays empty, which fails its check.
#include <fcntl.h>

#include <filesystem>

#include "common/sys/fd.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {
namespace {

std::string link_target(const std::string& path) {
    std::error_code unreadable;
    return std::filesystem::read_symlink(path, unreadable);
}

// A kernel that cannot swap has no such file. One that can always prints a heading.
std::optional<bool> observe_swap() {
    const auto table = read_file(AT_FDCWD, "/proc/swaps", 1 << 20);
    if (!table && errno == ENOENT && ::access("/proc/meminfo", R_OK) == 0) return false;
    if (!table || !table->starts_with("Filename")) return std::nullopt;
    return proc::split(*table, "\n").size() > 1;
}

// Those of its nearest ancestor in our own PID namespace.
std::optional<std::uint64_t> inherited_filters(std::string status) {
    static const std::size_t own_depth = proc::field(kernel_text("/proc/self/status"), "NSpid:").size();
    do {
        status = kernel_text("/proc/" + std::string(proc::value(status, "PPid:")) + "/status");
    } while (proc::field(status, "NSpid:").size() > own_depth);
    return proc::number(proc::value(status, "Seccomp_filters:"));
}

void observe_cgroup(const std::string& base, const std::vector<proc::Mount>& host_mounts, Observed& seen) {
    const std::string membership = kernel_text(base + "/cgroup");
    if (const auto group = proc::group_of(membership, host_mounts, "pids")) {
        seen.processes = proc::number(kernel_text(group->folder + "/pids.max"));
    }
    if (const auto group = proc::group_of(membership, host_mounts, "memory")) {
        seen.memory = proc::number(
            kernel_text(group->folder + (group->unified ? "/memory.max" : "/memory.limit_in_bytes")));
        seen.swap = proc::number(kernel_text(
            group->folder + (group->unified ? "/memory.swap.max" : "/memory.memsw.limit_in_bytes")));
        // v1 limits memory and swap together.
        if (!group->unified && seen.swap) *seen.swap -= seen.memory.value_or(0);
    }
    seen.host_has_swap = observe_swap();
}

}  // namespace

Observed observe_privileges(pid_t pid) {
    const std::string base = "/proc/" + std::to_string(pid);
    Observed seen{.status = kernel_text(base + "/status"), .limits = kernel_text(base + "/limits")};
    seen.inherited_filters = inherited_filters(seen.status);
    const auto pids = proc::field(seen.status, "NSpid:");
    seen.under_init = !pids.empty() && pids.back() != "1";
    return seen;
}

Observed observe(pid_t pid) {
    const std::string base = "/proc/" + std::to_string(pid);
    Observed seen = observe_privileges(pid);
    seen.mountinfo = kernel_text(base + "/mountinfo");
    seen.net_dev = kernel_text(base + "/net/dev");
    for (const char* name : {"net", "mnt", "pid", "ipc", "uts"}) {
        const std::string theirs = link_target(base + "/ns/" + name);
        const std::string ours = link_target(std::string("/proc/self/ns/") + name);
        if (theirs.empty() || ours.empty()) {
            seen.unreadable.push_back(std::string("the link of its ") + name + " namespace");
        } else if (theirs == ours) {
            seen.shared_namespaces.emplace_back(name);
        }
    }
    std::error_code unreadable;
    for (std::filesystem::directory_iterator next(base + "/fd", unreadable), end; next != end;
         next.increment(unreadable)) {
        seen.descriptors[std::stoi(next->path().filename())] = link_target(next->path());
    }
    // Read now, while the sandbox holds its file systems, so that none of them has an earlier one's number.
    const auto host_mounts = own_mounts();
    if (host_mounts.empty()) seen.unreadable.emplace_back("the host's list of mounts");
    for (const proc::Mount& mount : host_mounts) seen.host_devices.push_back(mount.device);
    observe_cgroup(base, host_mounts, seen);
    return seen;
}

}  // namespace cordon::inspector
