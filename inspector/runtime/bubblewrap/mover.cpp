// The mover: runs inside the agent's sandbox, and prepares the agent's renames. mover.hpp explains why.
//
// Holds:          the kernel's notifications of the agent's renames, and access to the agent's memory.
// If compromised: has the agent's powers and no more.
#include "inspector/runtime/bubblewrap/mover.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "common/sys/fd.hpp"
#include "inspector/runtime/bubblewrap/gate.hpp"

namespace cordon::gate {
namespace {

#ifdef SYS_rename
constexpr unsigned plain_rename = SYS_rename, plain_unlink = SYS_unlink;
#else
constexpr unsigned plain_rename = SYS_renameat, plain_unlink = SYS_unlinkat;
#endif
constexpr int listener = channel;  // That number is free again.
constexpr const char* interim = ".cordon-moving";
constexpr int open_folder = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

// The sandbox's own filter has killed any call that came through another architecture's table.
bool report_calls(bool removals) {
    const unsigned on_removal = removals ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ALLOW;
    std::array<sock_filter, 9> program{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, plain_rename, 6, 0),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat, 5, 0),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 4, 0),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, plain_unlink, 2, 0),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_unlinkat, 1, 0),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                        BPF_STMT(BPF_RET | BPF_K, on_removal),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)}};
    const sock_fprog filter{program.size(), program.data()};
    constexpr unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter) == listener;
}

bool make_movable(int parent, const char* name);

bool move_entry(int from, const char* name, int to) {
    struct stat about{};
    if (::fstatat(from, name, &about, AT_SYMLINK_NOFOLLOW) != 0) return false;
    if (!S_ISDIR(about.st_mode)) return ::renameat(from, name, to, name) == 0;
    // A folder gets another parent only if it can be written to.
    if (::fchmodat(from, name, about.st_mode | S_IRWXU, 0) != 0) return false;
    const bool moved = ::renameat(from, name, to, name) == 0 ||
                       (errno == EXDEV && make_movable(from, name) && ::renameat(from, name, to, name) == 0);
    [[maybe_unused]] const int restored = ::fchmodat(moved ? to : from, name, about.st_mode, 0);
    return moved;
}

bool move_entries(int from, int to) {
    const int folder = ::openat(from, ".", open_folder);
    DIR* listing = folder < 0 ? nullptr : ::fdopendir(folder);
    bool moved = listing != nullptr;
    for (const dirent* entry = nullptr; moved && (entry = ::readdir(listing)) != nullptr;) {
        const char* name = entry->d_name;
        if (std::strcmp(name, ".") == 0 || std::strcmp(name, "..") == 0) continue;
        moved = move_entry(from, name, to);
    }
    if (listing != nullptr) ::closedir(listing);
    return moved;
}

// Renaming a file copies it up, and a folder that holds only such files is the layer's own.
bool make_movable(int parent, const char* name) {
    const Fd old(::openat(parent, name, open_folder));
    struct stat about{};
    if (!old || ::fstat(old.get(), &about) != 0 || ::mkdirat(parent, interim, 0700) != 0) return false;
    const Fd fresh(::openat(parent, interim, open_folder));
    if (!fresh) {
        ::unlinkat(parent, interim, AT_REMOVEDIR);
        return false;
    }
    ::fchmod(old.get(), about.st_mode | S_IRWXU);
    if (!move_entries(old.get(), fresh.get()) || ::renameat(parent, interim, parent, name) != 0) {
        move_entries(fresh.get(), old.get());
        ::unlinkat(parent, interim, AT_REMOVEDIR);
        ::fchmod(old.get(), about.st_mode);
        return false;
    }
    const std::array times{about.st_atim, about.st_mtim};
    ::fchmod(fresh.get(), about.st_mode);
    ::futimens(fresh.get(), times.data());
    return true;
}

// One of the two paths of a call, as the folder that holds it and its name there.
struct Place {
    Place(const seccomp_notif& call, int memory, std::size_t which);

    std::array<char, PATH_MAX> path{};
    const char* name = "";
    Fd parent;
};

Place::Place(const seccomp_notif& call, int memory, std::size_t which) {
    const bool plain = call.data.nr != SYS_renameat && call.data.nr != SYS_renameat2;
    const int start = plain ? AT_FDCWD : static_cast<int>(call.data.args[2 * which]);
    const auto address = static_cast<off_t>(call.data.args[plain ? which : 2 * which + 1]);
    if (::pread(memory, path.data(), path.size() - 1, address) <= 0) return;
    for (std::size_t end = std::strlen(path.data()); end > 1 && path[end - 1] == '/';) path[--end] = '\0';

    std::array<char, 64> link{};
    std::ignore = start == AT_FDCWD
                      ? std::snprintf(link.data(), link.size(), "/proc/%u/cwd", call.pid)
                      : std::snprintf(link.data(), link.size(), "/proc/%u/fd/%d", call.pid, start);
    parent.reset(::open(link.data(), O_PATH));
    name = path.data();
    if (char* slash = std::strrchr(path.data(), '/')) {
        *slash = '\0';
        name = slash + 1;
        parent.reset(::openat(parent.get(), slash == path.data() ? "/" : path.data(), O_PATH));
    }
}

void prepare_folder(const Place& place, const Place& other) {
    struct stat about{}, there{};
    if (::fstatat(place.parent.get(), place.name, &about, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISDIR(about.st_mode))
        return;
    // A move to another file system fails anyway.
    if (::fstat(other.parent.get(), &there) != 0 || there.st_dev != about.st_dev) return;
    // Only a rename tells whether the overlay would refuse one.
    if (::renameat2(place.parent.get(), place.name, place.parent.get(), interim, RENAME_NOREPLACE) == 0) {
        static_cast<void>(::renameat(place.parent.get(), interim, place.parent.get(), place.name));
    } else if (errno == EXDEV) {
        make_movable(place.parent.get(), place.name);
    }
}

void prepare_rename(const seccomp_notif& call) {
    std::array<char, 64> name{};
    std::ignore = std::snprintf(name.data(), name.size(), "/proc/%u/mem", call.pid);
    const Fd memory(::open(name.data(), O_RDONLY));
    const Place from(call, memory.get(), 0);
    struct stat about{};
    const bool swaps = call.data.nr == SYS_renameat2 && (call.data.args[4] & RENAME_EXCHANGE) != 0;
    if (swaps || (::fstatat(from.parent.get(), from.name, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
                  S_ISDIR(about.st_mode))) {
        const Place to(call, memory.get(), 1);
        prepare_folder(from, to);
        if (swaps) prepare_folder(to, from);
    }
}

// Whatever fails here, the call goes ahead, and gets the kernel's own answer.
void answer_call(const char* in_memory) {
    seccomp_notif call{};
    if (::ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return;
    struct statfs room{};
    if (*in_memory != '\0' && ::statfs(in_memory, &room) == 0 && (room.f_bavail == 0 || room.f_ffree == 0))
        ::sleep(1);
    const auto number = static_cast<unsigned>(call.data.nr);
    if (number != plain_unlink && number != SYS_unlinkat) prepare_rename(call);
    seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ::ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

[[noreturn]] void serve(pid_t agent, const char* in_memory) {
    sigset_t all{}, children{};
    sigfillset(&all);
    sigaddset(&children, SIGCHLD);
    ::sigprocmask(SIG_BLOCK, &all, nullptr);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::close(stream);
    ::prctl(PR_SET_NAME, "cordon-mover");
    // From Linux 6.6, the two take turns on one processor, which is quicker. Debian 12's headers lack the
    // names.
    constexpr unsigned long set_flags = _IOW(SECCOMP_IOC_MAGIC, 4, __u64), wake_in_step = 1;
    ::ioctl(listener, set_flags, wake_in_step);
    std::array<pollfd, 2> watched{{{listener, POLLIN}, {::signalfd(-1, &children, SFD_NONBLOCK), POLLIN}}};
    while (true) {
        int status = 0;
        for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == agent) ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        }
        ::poll(watched.data(), watched.size(), -1);
        if ((watched[0].revents & POLLIN) != 0) answer_call(in_memory);
        if ((watched[0].revents & ~POLLIN) != 0) watched[0].fd = -1;
        signalfd_siginfo signal{};
        if (watched[1].revents != 0) std::ignore = ::read(watched[1].fd, &signal, sizeof signal);
    }
}

}  // namespace

void stay_behind_as_mover(const char* in_memory) {
    // Yama lets a process read the memory of its descendants only, so orphans must stay among them.
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    // The two share their descriptors, and the parent waits, until the child has become the agent.
    const auto child =
        static_cast<pid_t>(::syscall(SYS_clone, CLONE_FILES | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0));
    if (child > 0) serve(child, in_memory);
    // Under another listener, as in some containers, there can be none of ours, and `mv` copies instead.
    if (child == 0) report_calls(*in_memory != '\0');
}

}  // namespace cordon::gate
