// cordon-bridge: turns the agent's streams and loopback requests into messages for gatewayd.
// Holds:          payload in transit, the agent's streams and listeners, one socket, heartbeat pipes,
//                 and a TLS key that only the sandbox trusts.
// If compromised: has the agent's powers and no more, until the deadline.
// Arguments:      "pipes", or "attach" for Docker's multiplexed stream.
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "bridge/heartbeat.hpp"
#include "bridge/loopback/authority.hpp"
#include "bridge/loopback/listener.hpp"
#include "bridge/stdio/agent.hpp"
#include "bridge/terminal/terminal.hpp"
#include "bridge/workspace/role.hpp"
#include "common/protocol/addresses.hpp"

namespace {

using namespace cordon;

constexpr std::array policy{
    allow(SCMP_SYS(shutdown)).arg(1, SHUT_WR),
    allow(SCMP_SYS(ioctl)).on(bridge_slot::agent_in).arg(1, TIOCSWINSZ),  // The agent's own terminal.
};

// Only in a run with HTTP sinks, whose URLs the bridge serves.
constexpr std::array policy_for_sink_hosts{
    // That socket is in the sandbox's network, so it reaches nobody else.
    allow(SCMP_SYS(recvfrom)).on(addresses::slot::resolver),
    allow(SCMP_SYS(sendto)).on(addresses::slot::resolver),
    // TLS needs entropy and the date, and asks for its ids before it trusts the environment.
    allow(SCMP_SYS(getrandom)),
    allow(SCMP_SYS(getpid)),
    allow(SCMP_SYS(gettimeofday)),
    allow(SCMP_SYS(time)),
    allow(SCMP_SYS(getuid)),
    allow(SCMP_SYS(geteuid)),
    allow(SCMP_SYS(getgid)),
    allow(SCMP_SYS(getegid)),
    // Libraries look for a time zone and the size of the memory, and manage without.
    answer(SCMP_SYS(openat), EACCES),
    answer(SCMP_SYS(newfstatat), EACCES),
    answer(SCMP_SYS(sysinfo), ENOSYS),
};

}  // namespace

int main(int argc, char** argv) {
    using namespace cordon::bridge;
    const std::string_view role = argc > 1 ? argv[1] : "";
    if (role == "authority") return make_authority();
    if (role != "pipes" && role != "attach") return workspace::run_role({argv + 1, argv + argc});

    const std::optional<SinkHostsPlan> sink_hosts = SinkHostsPlan::read();
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(loop_rules);
    filter.add(policy);
    if (sink_hosts) filter.add(policy_for_sink_hosts);
    // Failing up to here is safe: admission waits for our first pulse.
    if (argc != 2 || !drop_privileges(uids::bridge, Keep::nothing) || !open_loop()) return 255;
    const auto proof = confine(filter);
    if (!proof) return 255;

    Heartbeat heartbeat;
    Gateway gateway;
    std::optional<Agent> agent;
    std::optional<Terminal> terminal;
    Listener listener(gateway, sink_hosts);
    // Nothing of the agent's is read before admission, which the input announces.
    gateway.on_input = [&](std::string_view input) {
        if (gateway.terms().protocol == Protocol::terminal) {
            terminal.emplace(gateway).start();
        } else {
            agent.emplace(gateway, argv[1] == std::string_view("attach")).start(input);
        }
        listener.start();
    };
    run_loop(*proof);
}
