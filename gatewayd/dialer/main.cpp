// The dialer: resolves the configured names, connects, and hands each socket to the process that asked.
//
// Holds:          the configured addresses. No other confined role can connect on the host's network.
// Cannot:         listen, or open any file but the resolver's. It is given no payload and no key.
// If compromised: can connect anywhere, and can hand out a socket that leads to the wrong host. TLS refuses
//                 such a connection, but plain http:// and a server's own cleartext protocol do not.
#include "gatewayd/dialer/main.hpp"

#include <malloc.h>
#include <netdb.h>
#include <nss.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "common/protocol/courier.hpp"
#include "common/sys/helper.hpp"
#include "common/sys/landlock.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/dialer/line.hpp"

namespace cordon::dialer {
namespace {

constexpr std::array resolver_files{"/etc/hosts", "/etc/resolv.conf", "/etc/host.conf", "/etc/gai.conf"};

constexpr int socket_type = 0xf;  // The bits of socket's second argument that are not flags.

constexpr std::array dialer_rules{
    allow(SCMP_SYS(read)),
    allow(SCMP_SYS(write)),
    allow(SCMP_SYS(writev)),
    allow(SCMP_SYS(mmap)).bits(2, PROT_EXEC, 0),  // The C library's resolver may map a file.
    allow(SCMP_SYS(ioctl)).arg(1, FIONBIO),
    allow(SCMP_SYS(epoll_ctl)),
    allow(SCMP_SYS(epoll_wait)),
    allow(SCMP_SYS(epoll_pwait)),
    allow(SCMP_SYS(sched_yield)),
    // Connecting, and handing over. It cannot listen.
    allow(SCMP_SYS(socket)).arg(0, AF_INET).bits(1, socket_type, SOCK_STREAM),
    allow(SCMP_SYS(socket)).arg(0, AF_INET6).bits(1, socket_type, SOCK_STREAM),
    allow(SCMP_SYS(connect)),
    allow(SCMP_SYS(setsockopt)),
    allow(SCMP_SYS(getsockopt)),
    allow(SCMP_SYS(sendmsg)),
    // The C library's resolver. Landlock holds `openat` to its files.
    allow(SCMP_SYS(openat)).bits(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
    allow(SCMP_SYS(fstat)),
    allow(SCMP_SYS(newfstatat)),
    allow(SCMP_SYS(lseek)),
    allow(SCMP_SYS(socket)).arg(0, AF_INET).bits(1, socket_type, SOCK_DGRAM),
    allow(SCMP_SYS(socket)).arg(0, AF_INET6).bits(1, socket_type, SOCK_DGRAM),
    allow(SCMP_SYS(getsockname)),
    allow(SCMP_SYS(sendto)),
    allow(SCMP_SYS(sendmmsg)),
    allow(SCMP_SYS(recvfrom)),
    allow(SCMP_SYS(ioctl)).arg(1, FIONREAD),
    allow(SCMP_SYS(poll)),
    allow(SCMP_SYS(ppoll)),
    allow(SCMP_SYS(uname)),
    allow(SCMP_SYS(getpid)),
    allow(SCMP_SYS(getrandom)),
    allow(SCMP_SYS(gettimeofday)),
    // It also looks for local daemons and for the host's interfaces, and manages without.
    answer(SCMP_SYS(socket), EAFNOSUPPORT).arg(0, AF_UNIX),
    answer(SCMP_SYS(socket), EAFNOSUPPORT).arg(0, AF_NETLINK),
    answer(SCMP_SYS(ioctl), ENODEV).arg(1, SIOCGIFINDEX),
    answer(SCMP_SYS(sysinfo), ENOSYS),
};

void narrow_resolver() {
    // Every other source of names is a library to load and a Unix socket to reach, such as the user's D-Bus.
    ::__nss_configure_lookup("hosts", "files dns");
    // Landlock would hide a resolv.conf that is replaced, and the name servers would be forgotten.
    ::setenv("RES_OPTIONS", "no-reload", 1);
    // A thread's own heap would need `mprotect`.
    ::mallopt(M_ARENA_MAX, 1);

    const Landlock files(Landlock::everything);
    bool granted = true;
    for (const char* path : resolver_files) {
        const Fd file(::open(path, O_PATH | O_CLOEXEC));
        granted = granted && (!file || files.grant(file.get(), LANDLOCK_ACCESS_FS_READ_FILE));
    }
    if (!granted || !files.enforce()) refuse("cannot apply Landlock to the dialer: {}", last_error());
}

Confined confine_dialer() {
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(dialer_rules);
    const auto proof = confine(filter);
    if (!proof) refuse("cannot install the dialer's seccomp filter");
    return *proof;
}

// Serves nobody until every name has an address. The first that has none refuses the run.
void start(std::list<Line>& lines, const Confined& proof) {
    const auto unresolved = std::make_shared<std::size_t>(lines.size());
    for (Line& line : lines) {
        line.resolve(proof, [&lines, &line, unresolved, proof](int error) {
            if (*unresolved == 0) return;  // Another has failed.
            if (error == Resolver::out_of_scope) {
                *unresolved = 0;
                report_failure(Ending::bad_configuration, line.host() + " has no address that may be used");
            } else if (error != 0) {
                *unresolved = 0;
                report_failure(Ending::refused,
                               fmt::format("cannot resolve {}: {}; check the URL, or set proxy", line.host(),
                                           ::gai_strerror(error)));
            } else if (--*unresolved == 0) {
                report_confined(proof);
                for (Line& each : lines) each.serve();
            }
        });
    }
}

}  // namespace

int dialer_main(const std::vector<std::string>& args) {
    ::prctl(PR_SET_NAME, "cordon-dialer");
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    // Privileges and Landlock apply to one thread, so both come before the resolver's threads start.
    if (!drop_privileges(uids::dialer, Keep::nothing)) refuse("cannot drop privileges: {}", last_error());
    narrow_resolver();

    std::list<Line> lines;
    int slot = dialer_slot::first_channel;
    for (const std::string& argument : std::span(args).subspan(1)) {
        const bool on_demand = argument.starts_with('?');
        const std::string text = argument.substr(on_demand ? 1 : 0);
        const std::size_t slash = text.find('/');
        const auto address = parse_address(text.substr(0, slash));
        if (!address) reject("{} is not a host and a port", text);
        const Scopes allowed = slash == text.npos ? every_scope : std::stoi(text.substr(slash + 1));
        lines.emplace_back(*address, allowed, Fd(slot++), on_demand);
    }
    const Confined proof = confine_dialer();
    start(lines, proof);
    run_loop(proof);
}

}  // namespace cordon::dialer
