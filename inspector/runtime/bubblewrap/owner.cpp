#include "inspector/runtime/bubblewrap/owner.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "common/text/failure.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

// Swaps two ids, and keeps every other that this user namespace has.
std::string swapping_map(const std::string& own_map, std::uint64_t on_disk, std::uint64_t shown) {
    std::string map = fmt::format("{} {} 1\n", on_disk, shown);
    if (on_disk != shown) map += fmt::format("{} {} 1\n", shown, on_disk);
    const auto keep = [&map](std::uint64_t from, std::uint64_t to) {
        if (from < to) map += fmt::format("{0} {0} {1}\n", from, to - from);
    };
    const std::uint64_t low = std::min(on_disk, shown);
    const std::uint64_t high = std::max(on_disk, shown);
    for (const std::string_view line : proc::split(own_map, "\n")) {
        const auto words = proc::split(line, " ");
        const std::uint64_t first = proc::number(words.at(0)).value_or(0);
        const std::uint64_t end = first + proc::number(words.at(2)).value_or(0);
        keep(first, std::min(end, low));
        keep(std::max(first, low + 1), std::min(end, high));
        keep(std::max(first, high + 1), end);
    }
    return map;
}

bool write_map(pid_t child, const std::string& name, unsigned on_disk, unsigned shown) {
    const std::string own_map = kernel_text("/proc/self/" + name);
    const Fd map(::open(fmt::format("/proc/{}/{}", child, name).c_str(), O_WRONLY | O_CLOEXEC));
    return map && write_all(map.get(), swapping_map(own_map, on_disk, shown));
}

// The kernel takes a mapping only as a user namespace, and makes one only for a process.
Fd make_mapping(Ids owner, Ids user) {
    const auto child = static_cast<pid_t>(::syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
    if (child < 0) return {};
    if (child == 0) {
        ::pause();
        ::_exit(0);
    }
    Fd mapping;
    if (write_map(child, "uid_map", owner.uid, user.uid) && write_map(child, "gid_map", owner.gid, user.gid))
        mapping.reset(::open(fmt::format("/proc/{}/ns/user", child).c_str(), O_RDONLY | O_CLOEXEC));
    ::kill(child, SIGKILL);
    must(::waitpid(child, nullptr, 0), "wait for a process");
    return mapping;
}

}  // namespace

Fd owned_mount(int source, Ids owner, Ids user) {
    if (::geteuid() != 0) return {};
    Fd mount(::open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH));
    const Fd mapping = make_mapping(owner, user);
    if (!mount || !mapping) return {};
    mount_attr change{.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = static_cast<std::uint64_t>(mapping.get())};
    if (::mount_setattr(mount.get(), "", AT_EMPTY_PATH, &change, sizeof change) != 0) return {};
    return mount;
}

}  // namespace cordon::inspector
