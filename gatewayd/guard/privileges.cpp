// All that gatewayd may do once it can meet payload.
#include "gatewayd/guard/privileges.hpp"

#include <sys/socket.h>

#include "common/sys/landlock.hpp"
#include "common/sys/loop.hpp"
#include "common/text/failure.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::array gatewayd_rules{
    // The audit, on descriptors that are already open.
    allow(SCMP_SYS(pread64)),
    allow(SCMP_SYS(pwrite64)),
    allow(SCMP_SYS(ftruncate)),
    allow(SCMP_SYS(fsync)),
    allow(SCMP_SYS(fdatasync)),
    allow(SCMP_SYS(fstat)),
    allow(SCMP_SYS(newfstatat)),
    allow(SCMP_SYS(unlink)),  // The write-ahead log, at the end. Landlock holds this to the run's folder.
    allow(SCMP_SYS(unlinkat)),
    // Not F_SETOWN, F_SETSIG or F_SETLEASE: they send signals.
    allow(SCMP_SYS(fcntl)).arg(1, F_SETLK),
    allow(SCMP_SYS(fcntl)).arg(1, F_GETLK),
    allow(SCMP_SYS(clock_nanosleep)),  // SQLite waiting for a reader's lock.
    allow(SCMP_SYS(gettimeofday)),
    allow(SCMP_SYS(time)),
    allow(SCMP_SYS(getpid)),
    allow(SCMP_SYS(getrandom)),
    // The control socket's peer, and the bridge's EOF.
    allow(SCMP_SYS(getsockopt)),
    allow(SCMP_SYS(shutdown)),
    // Libraries look for time zones, entropy and memory settings, and manage without.
    answer(SCMP_SYS(openat), EACCES),
    answer(SCMP_SYS(access), EACCES),
    answer(SCMP_SYS(faccessat), EACCES),
    answer(SCMP_SYS(sysinfo), ENOSYS),
};

}  // namespace

Confined confine_gatewayd() {
    const Landlock files(Landlock::everything);
    if (!files.grant(gatewayd_slot::run_folder, LANDLOCK_ACCESS_FS_REMOVE_FILE) || !files.enforce()) {
        refuse("cannot apply Landlock to cordon-gatewayd: {}", last_error());
    }
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(loop_rules);
    filter.add(gatewayd_rules);
    const auto proof = confine(filter);
    if (!proof) refuse("cannot install cordon-gatewayd's seccomp filter");
    return *proof;
}

}  // namespace cordon::gatewayd
