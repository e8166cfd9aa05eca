#include "inspector/admit/host.hpp"

#include <sys/resource.h>

#include "common/sys/core_pattern.hpp"
#include "common/sys/landlock.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/host/kernel_files.hpp"

namespace cordon::inspector {
namespace {

bool sysctl_is(const char* name, std::string_view value) {
    return kernel_text(std::string("/proc/sys/") + name) == std::string(value) + '\n';
}

}  // namespace

void limit_core_dumps(bool pinned) {
    const rlimit limit{pinned ? 1U : 0U, pinned ? 1U : 0U};
    if (::setrlimit(RLIMIT_CORE, &limit) != 0) {
        refuse(
            "\"pin-limit\" needs a core limit of 1, but the hard limit here is 0; start Cordon from a shell "
            "or unit that has not lowered it (see `ulimit -Hc` and LimitCORE=)");
    }
}

Fd check_core_handler(bool pinned) {
    Fd pattern(::open("/proc/sys/kernel/core_pattern", O_RDONLY | O_CLOEXEC));
    const CoreHandler handler = read_core_handler(pattern.get());
    if (is_safe(handler, pinned)) return pattern;
    constexpr std::string_view fix = "`sudo sysctl kernel.core_pattern=core`";
    switch (handler) {
        case CoreHandler::pipe:
            refuse(
                "kernel.core_pattern pipes crashes to a program, which would get the agent's memory; set "
                "piped_core_handler = \"pin-limit\" under [sandbox] (bubblewrap only), or run {}",
                fix);
        case CoreHandler::socket:
            refuse(
                "kernel.core_pattern sends crashes to a socket, which no limit stops; run {}, and see the "
                "install guide to make that last",
                fix);
        case CoreHandler::empty: refuse("kernel.core_pattern is empty; run {}", fix);
        default: refuse("kernel.core_pattern cannot be read, so a crash could leak; make /proc/sys readable");
    }
}

void check_landlock() {
    if (Landlock::abi() < 2) {
        refuse(
            "this kernel has no usable Landlock; use Linux 5.19 or later, with \"landlock\" in its lsm= "
            "list");
    }
}

fs::path find_bubblewrap() {
    fs::path found = find_program("bwrap");
    if (found.empty())
        refuse(
            "bubblewrap (bwrap) is not on PATH; install it, for example with `sudo apt install bubblewrap`");
    return found;
}

std::string sandbox_advice(std::string_view log) {
    if (log.contains(std::strerror(EAGAIN))) {
        return "a process limit is used up; raise `ulimit -u`, TasksMax=, the container's pids limit or "
               "limits.processes";
    }
    if (log.contains(std::strerror(EMFILE))) return "the limit of open files is used up; raise `ulimit -n`";
    if (log.contains("overlay"))
        return "the folder must have no mount beneath it, on a file system that overlayfs accepts";
    if (sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
        return "AppArmor restricts user namespaces here; load the profile that Cordon ships, as its install "
               "guide shows";
    }
    if (sysctl_is("kernel/unprivileged_userns_clone", "0")) {
        return "user namespaces are forbidden; run `sudo sysctl kernel.unprivileged_userns_clone=1`";
    }
    if (log.contains("No space left") || log.contains("ENOSPC")) {
        return "user namespaces are forbidden or used up; run `sudo sysctl user.max_user_namespaces=15000`";
    }
    if (log.contains("mount") && log.contains("proc")) {
        return "parts of /proc are masked, as in a container; run Cordon on the host, or start the container "
               "with --security-opt systempaths=unconfined";
    }
    if (log.contains("namespace") || log.contains("uid map") || log.contains("loopback")) {
        return "user namespaces are forbidden here, as in most containers; allow them, or run Cordon on the "
               "host";
    }
    return "check the paths in the configuration, and that bubblewrap is 0.8 or later";
}

}  // namespace cordon::inspector
