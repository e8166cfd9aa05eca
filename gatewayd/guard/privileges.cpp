// All that the guard may do once it can meet payload. The replay role is confined in the same way.
#include "gatewayd/guard/privileges.hpp"

#include <sys/socket.h>

#include "common/sys/landlock.hpp"
#include "common/sys/loop.hpp"
#include "common/text/failure.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::array gatewayd_rules{
    // The audit, on descriptors that are already open.
    allow(SCMP_SYS(mmap)).bits(2, PROT_EXEC, 0),
    allow(SCMP_SYS(pread64)),
    allow(SCMP_SYS(pwrite64)),
    allow(SCMP_SYS(ftruncate)),
    allow(SCMP_SYS(fsync)),
    allow(SCMP_SYS(fdatasync)),
    allow(SCMP_SYS(fstat)),
    allow(SCMP_SYS(newfstatat)),
    answer(SCMP_SYS(unlink), EACCES),  // The inspector removes the write-ahead log.
    answer(SCMP_SYS(unlinkat), EACCES),
    // Not F_SETOWN, F_SETSIG or F_SETLEASE: they send signals.
    allow(SCMP_SYS(fcntl)).arg(1, F_SETLK),
    allow(SCMP_SYS(fcntl)).arg(1, F_GETLK),
    allow(SCMP_SYS(clock_nanosleep)),  // SQLite waiting for a reader's lock.
    allow(SCMP_SYS(gettimeofday)),
    allow(SCMP_SYS(time)),
    allow(SCMP_SYS(getpid)),
    allow(SCMP_SYS(getrandom)),
    // `admit` brings the input, which is then watched.
    allow(SCMP_SYS(recvmsg)).on(gatewayd_slot::orders),
    allow(SCMP_SYS(epoll_create1)),
    // The control socket's peer, and the bridge's EOF.
    allow(SCMP_SYS(getsockopt)),
    allow(SCMP_SYS(shutdown)),
    // Libraries look for time zones, entropy and memory settings, and manage without.
    answer(SCMP_SYS(openat), EACCES),
    answer(SCMP_SYS(access), EACCES),
    answer(SCMP_SYS(faccessat), EACCES),
    answer(SCMP_SYS(sysinfo), ENOSYS),
};

// The loop's rules, but with no `read` from the descriptors that may be the operator's terminal, which
// is open both ways. A filter cannot make exceptions to a rule, so this names all the other numbers: those
// below 16 one by one, and the rest by each higher bit that they may have set. The guard cannot move the
// terminal to one of them, since it may not copy a descriptor.
void add_loop_rules(Filter& filter) {
    for (const Rule& rule : loop_rules) {
        if (rule.call != SCMP_SYS(read)) filter.add(rule);
    }
    constexpr int low = 16;
    static_assert(gatewayd_slot::result < low);
    for (int fd = STDERR_FILENO + 1; fd < low; ++fd) {
        if (fd != gatewayd_slot::result) filter.add(allow(SCMP_SYS(read)).on(fd));
    }
    for (std::uint64_t bit = low; bit <= 1U << 20; bit *= 2)
        filter.add(allow(SCMP_SYS(read)).bits(0, bit, bit));
}

}  // namespace

Confined confine_gatewayd() {
    if (!Landlock(Landlock::everything).enforce())
        refuse("cannot apply Landlock to cordon-gatewayd: {}", last_error());
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    add_loop_rules(filter);
    filter.add(gatewayd_rules);
    const auto proof = confine(filter);
    if (!proof) refuse("cannot install cordon-gatewayd's seccomp filter");
    return *proof;
}

}  // namespace cordon::gatewayd
