#include "inspector/runtime/syscalls.hpp"

#include <linux/netlink.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cerrno>

#include "common/sys/mutation.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

constexpr std::string_view always_allowed =
    // Files.
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 open openat openat2 creat "
    "close close_range lseek dup dup2 dup3 pipe pipe2 fcntl flock fsync fdatasync sync_file_range truncate "
    "ftruncate fallocate fadvise64 readahead sendfile splice tee copy_file_range stat lstat fstat "
    "newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64 getcwd chdir fchdir "
    "mkdir mkdirat rmdir rename renameat renameat2 link linkat symlink symlinkat readlink readlinkat unlink "
    "unlinkat chmod fchmod fchmodat chown fchown lchown fchownat umask utime utimes utimensat futimesat "
    "mknod mknodat getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr inotify_init inotify_init1 "
    "inotify_add_watch inotify_rm_watch memfd_create "
    // Memory.
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall "
    "membarrier get_mempolicy shmget shmat shmdt shmctl "
    // Processes and threads.
    "fork vfork execve execveat exit exit_group wait4 waitid pidfd_open getpid getppid gettid getpgid "
    "getpgrp setpgid getsid setsid set_tid_address set_robust_list rseq futex arch_prctl prctl getrlimit "
    "getrusage times getpriority setpriority sched_yield sched_getaffinity sched_setaffinity sched_getparam "
    "sched_setparam sched_getscheduler sched_setscheduler sched_get_priority_max sched_get_priority_min "
    "getcpu uname sysinfo getrandom semget semop semtimedop semctl "
    // Identity, which cannot change with no capability and one mapped id.
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid "
    "setresgid capget capset "
    // Narrowing itself further.
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    // Signals, which stay inside the PID namespace.
    "kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd signalfd4 pause "
    "restart_syscall "
    // Time and waiting.
    "time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm getitimer setitimer "
    "timer_create timer_settime timer_gettime timer_getoverrun timer_delete timerfd_create timerfd_settime "
    "timerfd_gettime poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 "
    // Sockets that it already has, and devices: none of them is the operator's terminal.
    "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto "
    "sendmsg sendmmsg recvfrom recvmsg recvmmsg ioctl ";

constexpr std::uint64_t new_namespaces =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
constexpr std::uint64_t socket_type = 0xf;

constexpr std::array conditional{
    allow(SCMP_SYS(clone)).bits(0, new_namespaces, 0),
    // A filter cannot read clone3's flags, nor see what a ring does. Named for engines that default to EPERM.
    answer(SCMP_SYS(clone3), ENOSYS),
    answer(SCMP_SYS(io_uring_setup), ENOSYS),
    // No Unix socket that can be aimed at a path or a name, and no family that ignores network namespaces.
    allow(SCMP_SYS(socket)).arg(0, AF_INET),
    allow(SCMP_SYS(socket)).arg(0, AF_INET6),
    allow(SCMP_SYS(socket)).arg(0, AF_NETLINK).arg(2, NETLINK_ROUTE),
    allow(SCMP_SYS(socketpair)).arg(0, AF_UNIX).bits(1, socket_type, SOCK_STREAM),
    allow(SCMP_SYS(socketpair)).arg(0, AF_UNIX).bits(1, socket_type, SOCK_SEQPACKET),
    // Lowering a core limit of 1 to 0 would turn a piped handler back on. Hardened programs stop if
    // that fails, so it seems to work.
    answer(SCMP_SYS(setrlimit), 0).arg(0, RLIMIT_CORE),
    answer(SCMP_SYS(prlimit64), 0).arg(1, RLIMIT_CORE).where({2, SCMP_CMP_NE, 0, 0}),
    allow(SCMP_SYS(prlimit64)).arg(1, RLIMIT_CORE).where({2, SCMP_CMP_EQ, 0, 0}),
};

}  // namespace

std::vector<Rule> sandbox_rules() {
    std::vector<Rule> rules(conditional.begin(), conditional.end());
    for (const std::string_view name : proc::split(always_allowed, " ")) {
        rules.push_back(allow(seccomp_syscall_resolve_name(std::string(name).c_str())));
    }
    for (std::uint64_t resource = 0; resource < RLIMIT_NLIMITS; ++resource) {
        if (resource == RLIMIT_CORE) continue;
        rules.push_back(allow(SCMP_SYS(setrlimit)).arg(0, resource));
        rules.push_back(allow(SCMP_SYS(prlimit64)).arg(1, resource));
    }
    rules.push_back(
        (MUTATED(view_sockets) ? allow(SCMP_SYS(socket)) : answer(SCMP_SYS(socket), EACCES)).arg(0, AF_UNIX));
    return rules;
}

}  // namespace cordon::inspector
