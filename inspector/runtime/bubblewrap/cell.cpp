#include "inspector/runtime/bubblewrap/cell.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/runtime/bubblewrap/stage.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

void map_own_ids(uid_t uid, gid_t gid) {
    for (const auto& [file, text] : {std::pair{"/proc/self/setgroups", std::string("deny")},
                                     {"/proc/self/uid_map", fmt::format("{0} {0} 1", uid)},
                                     {"/proc/self/gid_map", fmt::format("{0} {0} 1", gid)}}) {
        const Fd map(::open(file, O_WRONLY | O_CLOEXEC));
        must(map && write_all(map.get(), text) ? 0 : -1, "set up a user namespace");
    }
}

Cell::Cell(uid_t run_as, gid_t group, const Cgroup& limits)
    : root_(::geteuid() == 0),
      uid_(root_ ? run_as : ::geteuid()),
      gid_(root_ ? group : ::getegid()),
      inspector_(::getpid()),
      cgroup_(limits) {}

std::uint64_t Cell::namespaces() const {
    // A namespace is an inode too, which /proc/self/ns opens. bubblewrap replaces all but this one.
    const std::uint64_t time = ::access("/proc/self/ns/time", F_OK) == 0 ? CLONE_NEWTIME : 0;
    return CLONE_NEWPID | CLONE_NEWNS | time | (root_ ? 0 : CLONE_NEWUSER);
}

void Cell::enter() const {
    cgroup_.join_v1();
    if (!root_) map_own_ids(uid_, gid_);
    // In here getppid() says 0, but the host's /proc knows.
    const Fd host_view(must(::open("/proc/self", O_PATH | O_CLOEXEC), "open /proc"));
    const mode_t operator_mask = ::umask(0);
    make_mounts_private();
    must(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
    Stage stage({uid_, gid_});
    for (std::size_t i = 0; i < staged.size(); ++i) staged[i](stage, staged_path(i));
    ::umask(operator_mask);
    must(::chdir("/"), "enter /");

    // Started by root, bubblewrap would map any uid to the host's root.
    const Fd status(must(::openat(host_view.get(), "status", O_RDONLY | O_CLOEXEC), "open /proc"));
    if (root_) {
        must(::setgroups(0, nullptr), "drop groups");
        must(::setresgid(gid_, gid_, gid_), "change group");
        must(::setresuid(uid_, uid_, uid_), "change user");
    }
    if (MUTATED(kernel_tie)) return;
    // A change of user clears this, so it comes after. The inspector may already have died by then.
    must(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the sandbox to the inspector");
    const std::string now_true = read_all(status.get(), 1 << 20).value_or("");
    if (proc::number(proc::value(now_true, "PPid:")) != inspector_) ::_exit(255);
}

}  // namespace cordon::inspector
