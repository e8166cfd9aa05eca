// The relay: copies bytes between one scoped server and its destinations. It parses none of them.
// Holds:          listeners in that server's network, and the sockets that the dialer gives it.
// Cannot:         make or aim a socket, open a file, see a key or another server's bytes, or write the audit.
// If compromised: is that server misbehaving, and could also connect to its destinations without a row.
#include "gatewayd/relay/main.hpp"

#include <sys/prctl.h>

#include <charconv>
#include <csignal>

#include "common/sys/helper.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/relay/relay.hpp"

namespace cordon::relay {
namespace {

constexpr std::array relay_rules{
    allow(SCMP_SYS(recvmsg)),  // A socket from the dialer.
    allow(SCMP_SYS(shutdown)),
    allow(SCMP_SYS(setsockopt)).arg(1, SOL_SOCKET).arg(2, SO_LINGER),
};

Confined confine_relay() {
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(loop_rules);
    filter.add(relay_rules);
    const auto proof = drop_privileges(uids::relay, Keep::nothing) ? confine(filter) : std::nullopt;
    if (!proof) refuse("the relay cannot confine itself: {}", last_error());
    return *proof;
}

}  // namespace

int relay_main(const std::vector<std::string>& args) {
    std::size_t destinations = 0;
    if (args.size() == 2) std::from_chars(args[1].data(), args[1].data() + args[1].size(), destinations);
    if (destinations == 0 || destinations > max_destinations) reject("the relay is started by `cordon`");
    ::prctl(PR_SET_NAME, "cordon-relay");
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    Relay relay(destinations);
    const Confined proof = confine_relay();
    report_confined(proof);
    relay.open();
    run_loop(proof);
}

}  // namespace cordon::relay
