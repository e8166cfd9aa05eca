#include "inspector/host/allowances.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

void reserve_descriptors(const Config& config) {
    constexpr rlim_t for_a_run = 128, for_each_peer = 16, usual_limit = 1024;
    const rlim_t peers = config.stdio_servers.size() + config.plan.endpoints().size();
    const rlim_t needed = std::min(for_a_run + for_each_peer * peers, usual_limit);
    rlimit limit{};
    must(::getrlimit(RLIMIT_NOFILE, &limit), "read the descriptor limit");
    if (limit.rlim_cur >= needed) return;
    limit.rlim_cur = needed;
    if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) {
        refuse("the limit of open files is {}, and this run needs {}; raise `ulimit -n`, or LimitNOFILE=",
               limit.rlim_max, needed);
    }
}

void check_clone3() {
    // The kernel itself would object to the size, and start nothing.
    if (::syscall(SYS_clone3, nullptr, 0) < 0 && errno == EINVAL) return;
    refuse(
        "a seccomp filter denies clone3, as a container's default profile and RestrictNamespaces= do; use "
        "the profile that Cordon ships, cordon.seccomp.json, or none");
}

void check_root_capabilities() {
    if (::geteuid() != 0) return;
    constexpr auto needed = std::to_array<std::pair<int, const char*>>({
        {CAP_CHOWN, "CAP_CHOWN"},
        {CAP_DAC_OVERRIDE, "CAP_DAC_OVERRIDE"},
        {CAP_FOWNER, "CAP_FOWNER"},
        {CAP_KILL, "CAP_KILL"},
        {CAP_SETGID, "CAP_SETGID"},
        {CAP_SETUID, "CAP_SETUID"},
        {CAP_SETPCAP, "CAP_SETPCAP"},
        {CAP_SYS_PTRACE, "CAP_SYS_PTRACE"},
        {CAP_SYS_ADMIN, "CAP_SYS_ADMIN"},
    });
    const std::unique_ptr<_cap_struct, int (*)(void*)> held(cap_get_proc(), cap_free);
    Words missing;
    for (const auto& [number, name] : needed) {
        cap_flag_value_t flag = CAP_CLEAR;
        must(cap_get_flag(held.get(), number, CAP_EFFECTIVE, &flag), "read this process's capabilities");
        if (flag == CAP_CLEAR) missing.emplace_back(name);
    }
    if (missing.empty()) return;
    refuse("root lacks {} here, as in a container; grant that, or run Cordon as another user, who needs none",
           fmt::join(missing, ", "));
}

void check_writable(const Grant& grant) {
    struct statvfs about{};
    if (!grant.writable || ::statvfs(grant.source.c_str(), &about) != 0) return;
    if ((about.f_flag & ST_RDONLY) == 0) return;
    refuse(
        "{}: {} is on a read-only mount; under systemd's ProtectSystem= or ProtectHome=, add it to "
        "ReadWritePaths=, and in a container, mount a volume there",
        grant.origin, grant.source.string());
}

}  // namespace

void check_allowances(const Config& config) {
    reserve_descriptors(config);
    check_clone3();
    check_root_capabilities();
    for (const StdioServer& server : config.stdio_servers)
        std::ranges::for_each(server.program.grants, check_writable);
}

pid_t must_start(long result) {
    if (result < 0 && errno == EAGAIN)
        refuse("a process limit is used up; raise `ulimit -u`, TasksMax= or the container's pids limit");
    // Some processes start before a run has checked its host, and some commands check nothing.
    if (result < 0 && (errno == ENOSYS || errno == EPERM)) check_clone3();
    return static_cast<pid_t>(must(result, "start a process"));
}

}  // namespace cordon::inspector
