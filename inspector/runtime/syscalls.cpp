#include "inspector/runtime/syscalls.hpp"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>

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
    "inotify_add_watch inotify_rm_watch memfd_create sync syncfs "
    // Memory.
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall "
    "membarrier get_mempolicy set_mempolicy mbind pkey_alloc pkey_free pkey_mprotect shmget shmat shmdt "
    "shmctl "
    // Processes and threads.
    "fork vfork execve execveat exit exit_group wait4 waitid pidfd_open getpid getppid gettid getpgid "
    "getpgrp setpgid getsid setsid set_tid_address set_robust_list rseq futex arch_prctl prctl getrlimit "
    "getrusage times getpriority setpriority sched_yield sched_getaffinity sched_setaffinity sched_getparam "
    "sched_setparam sched_getscheduler sched_setscheduler sched_get_priority_max sched_get_priority_min "
    "sched_getattr sched_setattr sched_rr_get_interval ioprio_get ioprio_set msgget msgsnd msgrcv msgctl "
    "getcpu uname sysinfo getrandom semget semop semtimedop semctl "
    // Identity, which cannot change with no capability and one mapped id.
    "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid setresuid "
    "setresgid setfsuid setfsgid capget capset "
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

// Refused as a kernel refuses an unprivileged user, or a file system what it lacks. Callers expect these
// answers, and many do not expect ENOSYS.
constexpr std::string_view not_permitted =
    "ptrace process_vm_readv process_vm_writev pidfd_getfd unshare setns mount umount2 pivot_root chroot "
    "setgroups sethostname setdomainname settimeofday clock_settime bpf perf_event_open userfaultfd";
constexpr std::string_view not_supported =
    "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr name_to_handle_at";

constexpr std::uint64_t new_namespaces =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
constexpr std::uint64_t socket_type = 0xf;
constexpr std::uint64_t ask_personality = 0xffffffff;

constexpr std::array conditional{
    allow(SCMP_SYS(clone)).bits(0, new_namespaces, 0),
    answer(SCMP_SYS(clone), EPERM).bits(0, CLONE_NEWUSER, CLONE_NEWUSER),
    // A filter cannot read clone3's flags, nor see what a ring does. Named for engines that default to EPERM.
    answer(SCMP_SYS(clone3), ENOSYS),
    answer(SCMP_SYS(io_uring_setup), ENOSYS),
    allow(SCMP_SYS(personality)).arg(0, ask_personality),
    signature,
    // No family that ignores network namespaces. A Unix socket finds only inodes and names of the sandbox.
    allow(SCMP_SYS(socket)).arg(0, AF_UNIX),
    allow(SCMP_SYS(socket)).arg(0, AF_INET),
    allow(SCMP_SYS(socket)).arg(0, AF_INET6),
    allow(SCMP_SYS(socket)).arg(0, AF_NETLINK).arg(2, NETLINK_ROUTE),
    allow(SCMP_SYS(socketpair)).arg(0, AF_UNIX),
    answer(SCMP_SYS(socket), EPROTONOSUPPORT).arg(0, AF_NETLINK).arg(2, NETLINK_AUDIT),
    answer(SCMP_SYS(socket), EPROTONOSUPPORT).arg(0, AF_NETLINK).arg(2, NETLINK_KOBJECT_UEVENT),
    answer(SCMP_SYS(socket), EAFNOSUPPORT).arg(0, AF_PACKET),
    answer(SCMP_SYS(socket), EAFNOSUPPORT).arg(0, AF_ALG),
    answer(SCMP_SYS(socket), EAFNOSUPPORT).arg(0, AF_VSOCK),
    // Lowering a core limit of 1 to 0 would turn a piped handler back on. Hardened programs stop if
    // that fails, so it seems to work.
    answer(SCMP_SYS(setrlimit), 0).arg(0, RLIMIT_CORE),
    answer(SCMP_SYS(prlimit64), 0).arg(1, RLIMIT_CORE).where({2, SCMP_CMP_NE, 0, 0}),
    allow(SCMP_SYS(prlimit64)).arg(1, RLIMIT_CORE).where({2, SCMP_CMP_EQ, 0, 0}),
};

// A pair of stream sockets stays connected for good. Any other socket can be aimed at a name.
constexpr std::array unix_socket_rules{
    answer(SCMP_SYS(socket), EACCES).arg(0, AF_UNIX),
    answer(SCMP_SYS(socketpair), EACCES).bits(1, socket_type, SOCK_DGRAM),
    answer(SCMP_SYS(socketpair), EACCES).bits(1, socket_type, SOCK_RAW),
};

std::vector<Rule> set_id_rules(std::uint64_t bit) {
    std::vector<Rule> rules;
    for (const int call : {SCMP_SYS(chmod), SCMP_SYS(fchmod), SCMP_SYS(creat), SCMP_SYS(mknod)})
        rules.push_back(answer(call, EPERM).bits(1, bit, bit));
    for (const int call : {SCMP_SYS(fchmodat), SCMP_SYS(mknodat)})
        rules.push_back(answer(call, EPERM).bits(2, bit, bit));
    for (const std::uint64_t making : {O_CREAT, O_TMPFILE}) {
        rules.push_back(answer(SCMP_SYS(open), EPERM).bits(1, making, making).bits(2, bit, bit));
        rules.push_back(answer(SCMP_SYS(openat), EPERM).bits(2, making, making).bits(3, bit, bit));
    }
    return rules;
}

int call_named(std::string_view name) {
    return seccomp_syscall_resolve_name(std::string(name).c_str());
}

}  // namespace

std::vector<Rule> sandbox_rules() {
    std::vector<Rule> rules(conditional.begin(), conditional.end());
    for (const std::string_view name : proc::split(always_allowed, " "))
        rules.push_back(allow(call_named(name)));
    for (const std::string_view name : proc::split(not_permitted, " "))
        rules.push_back(answer(call_named(name), EPERM));
    for (const std::string_view name : proc::split(not_supported, " "))
        rules.push_back(answer(call_named(name), ENOTSUP));
    for (std::uint64_t resource = 0; resource < RLIMIT_NLIMITS; ++resource) {
        if (resource == RLIMIT_CORE) continue;
        rules.push_back(allow(SCMP_SYS(setrlimit)).arg(0, resource));
        rules.push_back(allow(SCMP_SYS(prlimit64)).arg(1, resource));
    }
    return rules;
}

std::vector<Rule> narrowing_rules(const Narrowing& narrowing) {
    std::vector<Rule> rules;
    if (narrowing.no_unix_sockets) rules.assign(unix_socket_rules.begin(), unix_socket_rules.end());
    if (narrowing.no_set_id) {
        for (const std::uint64_t bit : {S_ISUID, S_ISGID}) {
            for (const Rule& rule : set_id_rules(bit)) rules.push_back(rule);
        }
        rules.push_back(answer(SCMP_SYS(openat2), ENOSYS));  // A filter cannot read its mode.
    }
    // It would take the whole disk between two measurements. The C library writes zeros instead.
    if (narrowing.no_allocation) rules.push_back(answer(SCMP_SYS(fallocate), EOPNOTSUPP));
    if (narrowing.no_file_watches) {
        // A watch that insists on a folder cannot land on a device. ENOSPC is the usual "too many watches".
        rules.push_back(answer(SCMP_SYS(inotify_add_watch), ENOSPC).bits(2, IN_ONLYDIR, 0));
    }
    return rules;
}

}  // namespace cordon::inspector
