// All that the reader may do once it can meet a stored byte.
#include "gatewayd/reader/privileges.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "common/protocol/control.hpp"
#include "common/sys/confine.hpp"
#include "common/text/failure.hpp"

namespace cordon::reader {
namespace {

constexpr std::array reader_rules{
    // Not `read`: stdout may be a terminal, and so the keyboard too.
    allow(SCMP_SYS(pread64)),
    allow(SCMP_SYS(mmap)).bits(2, PROT_EXEC, 0),  // For the index of SQLite's log.
    allow(SCMP_SYS(write)).on(STDOUT_FILENO),
    allow(SCMP_SYS(write)).on(STDERR_FILENO),
    allow(SCMP_SYS(fstat)),
    allow(SCMP_SYS(newfstatat)).arg(3, AT_EMPTY_PATH),
    allow(SCMP_SYS(fcntl)).arg(1, F_DUPFD_CLOEXEC),
    // SQLite's locks, which make a live run's rows hold still, and its waiting for them.
    allow(SCMP_SYS(fcntl)).arg(1, F_SETLK),
    allow(SCMP_SYS(fcntl)).arg(1, F_GETLK),
    allow(SCMP_SYS(clock_nanosleep)),
    allow(SCMP_SYS(gettimeofday)),
    allow(SCMP_SYS(time)),
    allow(SCMP_SYS(getpid)),
    allow(SCMP_SYS(geteuid)),
    // SQLite tidies up after a database that it finds empty, and manages without.
    answer(SCMP_SYS(fchmod), EPERM),
    answer(SCMP_SYS(unlink), EACCES),
    answer(SCMP_SYS(unlinkat), EACCES),
    answer(SCMP_SYS(sysinfo), ENOSYS),
};

// For `cordon reap` alone.
constexpr std::array folding_rules{
    allow(SCMP_SYS(pwrite64)),  allow(SCMP_SYS(ftruncate)),       allow(SCMP_SYS(fsync)),
    allow(SCMP_SYS(fdatasync)), answer(SCMP_SYS(openat), EACCES),
};

}  // namespace

Confinement::Confinement(Access access) {
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(reader_rules);
    if (access == Access::write) filter.add(folding_rules);
    const StoredFile compiled{.fd = Fd(must(::memfd_create("cordon", MFD_CLOEXEC), "make a memory file"))};
    if (!filter.export_to(compiled.fd.get())) refuse("cannot compile the reader's seccomp filter");
    program_ = compiled.read(0, compiled.size());
}

void Confinement::enter() const {
    ::close(STDIN_FILENO);
    const sock_fprog program{.len = static_cast<unsigned short>(program_.size() / sizeof(sock_filter)),
                             .filter = reinterpret_cast<sock_filter*>(const_cast<char*>(program_.data()))};
    if (!drop_privileges(uids::reader, Keep::nothing) ||
        ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0)
        refuse("cannot confine the audit's reader: {}; it needs seccomp and, as root, CAP_SETUID",
               last_error());
}

}  // namespace cordon::reader
