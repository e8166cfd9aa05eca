// A courier: speaks TLS and HTTP to one endpoint, over sockets that the dialer gives it.
//
// Holds:          that endpoint's key, what the guard has released to the endpoint, and its replies.
// Cannot:         connect, open a file, or see another endpoint's key or data.
// If compromised: can do what that endpoint could do by misbehaving. With a proxy, it can also reach any
//                 host that the proxy allows.
#include "gatewayd/courier/main.hpp"

#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <csignal>

#include "common/protocol/courier.hpp"
#include "common/sys/helper.hpp"
#include "common/sys/landlock.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/courier/dispatcher.hpp"

namespace cordon::courier {

#ifdef CORDON_MUTANT
[[noreturn]] void misbehave(const Upstream& upstream);
#endif

namespace {

constexpr std::array courier_rules{
    // On descriptors that it was given. `sendto` and `sendmsg` can name an address, so they are absent.
    allow(SCMP_SYS(read)),
    allow(SCMP_SYS(write)),
    allow(SCMP_SYS(writev)),
    allow(SCMP_SYS(pwrite64)).on(courier_slot::verdict),
    allow(SCMP_SYS(recvmsg)).on(courier_slot::dialer),
    allow(SCMP_SYS(ioctl)).arg(1, FIONBIO),
    allow(SCMP_SYS(epoll_ctl)),
    allow(SCMP_SYS(epoll_wait)),
    allow(SCMP_SYS(epoll_pwait)),
    allow(SCMP_SYS(rt_sigsuspend)),
    // TLS needs entropy and the date, and asks for its ids before it trusts the environment.
    allow(SCMP_SYS(getrandom)),
    allow(SCMP_SYS(getpid)),
    allow(SCMP_SYS(gettimeofday)),
    allow(SCMP_SYS(time)),
    allow(SCMP_SYS(getuid)),
    allow(SCMP_SYS(geteuid)),
    allow(SCMP_SYS(getgid)),
    allow(SCMP_SYS(getegid)),
    // Libraries look for a time zone, the kernel's TLS, wider pipes and memory settings, and manage without.
    answer(SCMP_SYS(openat), EACCES),
    answer(SCMP_SYS(newfstatat), EACCES),
    answer(SCMP_SYS(setsockopt), ENOPROTOOPT),
    answer(SCMP_SYS(fcntl), EBADF).arg(1, F_SETPIPE_SZ),
    answer(SCMP_SYS(sysinfo), ENOSYS),
};

Confined confine_courier() {
    const bool unfiltered = MUTATED(courier_filter);
    Filter filter(unfiltered ? SCMP_ACT_ALLOW : SCMP_ACT_KILL_PROCESS);
    if (!unfiltered) {
        if (!Landlock(Landlock::everything).enforce())
            refuse("cannot apply Landlock to a courier: {}", last_error());
        filter.add(runtime_rules);
        filter.add(courier_rules);
    }
    const auto proof = confine(filter);
    if (!proof) refuse("cannot install a courier's seccomp filter");
    return *proof;
}

}  // namespace

int courier_main(const std::vector<std::string>& args) {
    ::prctl(PR_SET_NAME, "cordon-courier");
    const auto plan = unpack(read_all(Fd(courier_slot::plan).get(), 64 << 20).value_or(""));
    if (!plan || plan->endpoints().size() != 1 || args.size() != 2)
        refuse("cordon-gatewayd is from another build than cordon-inspector; install Cordon again");

    // Files are read before confinement, and untrusted bytes after it. These files are the operator's own.
    Upstream upstream(*plan->endpoints().front());
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    if (!drop_privileges(uids::first_courier + std::stoi(args[1]), Keep::nothing))
        refuse("cannot drop privileges: {}", last_error());
    const Confined proof = confine_courier();
    report_confined(proof);

#ifdef CORDON_MUTANT
    if (MUTATED(hostile_courier) && upstream.headers.contains("X-Attack: ")) misbehave(upstream);
#endif
    Dispatcher dispatcher(upstream, Fd(courier_slot::guard), courier_slot::dialer,
                          upstream.has_keeper() ? Fd(courier_slot::keeper) : Fd());
    run_loop(proof);
}

int report_and_wait(Ending why, std::string_view message) {
    report_failure(why, message);
    wait_for_kill();
}

void wait_for_kill() {
    const sigset_t none{};
    for (;;) ::sigsuspend(&none);
}

}  // namespace cordon::courier
