#include "inspector/runtime/bubblewrap/cell.hpp"

#include <fcntl.h>
#include <grp.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

// Any host has this folder, no grant lies beneath it, and bubblewrap needs nothing from it.
constexpr const char* stage = "/sys";
constexpr const char* empty_layer = "/sys/empty";

void map_own_ids(uid_t uid, gid_t gid) {
    for (const auto& [file, text] : {std::pair{"/proc/self/setgroups", std::string("deny")},
                                     {"/proc/self/uid_map", fmt::format("{0} {0} 1", uid)},
                                     {"/proc/self/gid_map", fmt::format("{0} {0} 1", gid)}}) {
        const Fd map(::open(file, O_WRONLY | O_CLOEXEC));
        must(map && write_all(map.get(), text) ? 0 : -1, "set up a user namespace");
    }
}

void put_on_stage(const Staged& item, const std::string& place) {
    const std::string doing = "show " + item.source.string();
    if (item.kind == Staged::Kind::copy) {
        const Fd file(must(::open(place.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0555), doing));
        for (off_t offset = 0; must(::sendfile(file.get(), item.copy_of, &offset, 1 << 30), doing) > 0;) {
        }
        return;
    }
    // The path was canonical when it was checked. A link in it now is a swap.
    const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    const Fd source(static_cast<int>(
        must(::syscall(SYS_openat2, AT_FDCWD, item.source.c_str(), &how, sizeof how), doing)));
    const std::string pinned = fmt::format("/proc/self/fd/{}", source.get());
    struct stat about{};
    must(::fstat(source.get(), &about), doing);
    if (!S_ISDIR(about.st_mode) && !S_ISREG(about.st_mode))
        refuse("cannot {}: it is no file or folder", doing);
    must(S_ISDIR(about.st_mode) ? ::mkdir(place.c_str(), 0755) : ::mknod(place.c_str(), S_IFREG | 0444, 0),
         doing);
    if (item.kind == Staged::Kind::bind) {
        must(::mount(pinned.c_str(), place.c_str(), nullptr, MS_BIND | MS_REC, nullptr), doing);
        return;
    }
    // An overlay has inodes of its own, so a socket or FIFO in it leads nowhere. A read-only bind's do.
    const std::string layers = fmt::format("lowerdir={}:{}", empty_layer, pinned);
    must(::mount("overlay", place.c_str(), "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, layers.c_str()),
         doing + " through an overlay");
}

}  // namespace

std::string staged_path(std::size_t index) {
    return fmt::format("{}/{}", stage, index);
}

Cell::Cell(uid_t run_as, gid_t group, const Cgroup& limits)
    : root_(::geteuid() == 0),
      uid_(root_ ? run_as : ::geteuid()),
      gid_(root_ ? group : ::getegid()),
      inspector_(::getpid()),
      cgroup_(limits) {}

std::uint64_t Cell::namespaces() const {
    return CLONE_NEWPID | CLONE_NEWNS | (root_ ? 0 : CLONE_NEWUSER);
}

void Cell::enter() const {
    cgroup_.join_v1();
    if (!root_) map_own_ids(uid_, gid_);
    // In here getppid() says 0, but the host's /proc knows.
    const Fd host_view(must(::open("/proc/self", O_PATH | O_CLOEXEC), "open /proc"));
    const mode_t operator_mask = ::umask(0);
    must(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "set up a mount namespace");
    must(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr), "mount /proc");
    must(::mount("tmpfs", stage, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"), "mount a tmpfs in a namespace");
    must(::mkdir(empty_layer, 0755), "make a folder");
    for (std::size_t i = 0; i < staged.size(); ++i) put_on_stage(staged[i], staged_path(i));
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
