#include "inspector/host/memory.hpp"

#include <poll.h>

#include "common/sys/kill.hpp"
#include "common/text/failure.hpp"
#include "inspector/host/environment.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/process.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

constexpr Millis systemd_patience{5000};

std::optional<std::uint64_t> own_memory_limit() {
    const auto mounts = own_mounts();
    const auto own = proc::group_of(kernel_text("/proc/self/cgroup"), mounts, "memory");
    if (!own) return std::nullopt;
    const std::string text =
        kernel_text(own->folder + (own->unified ? "/memory.max" : "/memory.limit_in_bytes"));
    const auto limit = proc::number(text.substr(0, text.find('\n')));
    // cgroup v1 writes "no limit" as a huge number.
    return limit < std::uint64_t{1} << 60 ? limit : std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> container_memory_limit() {
    const char* choice = std::getenv("CORDON_CGROUP");
    if (choice == nullptr) return std::nullopt;
    if (choice != std::string_view("container"))
        refuse("CORDON_CGROUP can only be \"container\"; correct it, or unset it");
    const auto limit = own_memory_limit();
    if (!limit) {
        refuse(
            "CORDON_CGROUP is \"container\", but this container has no memory limit; give it one, as with "
            "resources.limits.memory or --memory");
    }
    return limit;
}

bool enter_user_scope() {
    static bool asked = false;
    if (std::exchange(asked, true) || ::geteuid() == 0) return false;
    const std::string bus = fmt::format("/run/user/{}/bus", ::geteuid());
    const std::filesystem::path busctl = find_program("busctl", "/usr/bin:/bin");
    if (busctl.empty() || ::access(bus.c_str(), W_OK) != 0) return false;

    // What `systemd-run --user --scope -p Delegate=yes` asks for, but for a process that already runs.
    const std::string pid = std::to_string(::getpid());
    const std::string scope = fmt::format("cordon-{}-{}.scope", pid, now().count());
    Command command{.argv = {busctl, "--user", "call"}, .env = {"DBUS_SESSION_BUS_ADDRESS=unix:path=" + bus}};
    const auto add = [&command](std::initializer_list<std::string> words) {
        command.argv.insert(command.argv.end(), words);
    };
    add({"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"});
    add({"StartTransientUnit", "ssa(sv)a(sa(sv))", scope, "fail", "3"});
    add({"PIDs", "au", "1", pid});
    add({"Delegate", "b", "true"});
    add({"CollectMode", "s", "inactive-or-failed"});
    add({"0"});
    Process request(command);
    if (!wait_readable(request.pidfd(), systemd_patience) || request.status() != 0) return false;

    // systemd answers when it has queued the move.
    for (const Millis until = now() + systemd_patience; now() < until; ::poll(nullptr, 0, 1)) {
        if (kernel_text("/proc/self/cgroup").contains(scope)) return true;
    }
    return false;
}

std::string cgroup_advice() {
    return fmt::format(
        "{}; in a container with a memory limit, set CORDON_CGROUP=container; or do without, with cgroup = "
        "\"if-available\" under [sandbox]",
        ::geteuid() == 0 ? "mount /sys/fs/cgroup writable, or give the unit Delegate=yes"
                         : "start Cordon from a systemd login session, with `systemd-run --user --scope -p "
                           "Delegate=yes`, or as root");
}

}  // namespace cordon::inspector
