// cordon-bridge: turns the agent's streams and loopback requests into messages for gatewayd.
// Holds:          payload in transit, the agent's streams and listener, one socket, heartbeat pipes.
// If compromised: has the agent's powers and no more, until the deadline.
// Arguments:      "pipes", or "attach" for Docker's multiplexed stream.
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "bridge/applier/main.hpp"
#include "bridge/collector/main.hpp"
#include "bridge/heartbeat.hpp"
#include "bridge/loopback/listener.hpp"
#include "bridge/stdio/agent.hpp"
#include "bridge/terminal/terminal.hpp"

namespace {

using namespace cordon;

constexpr std::array policy{
    allow(SCMP_SYS(shutdown)).arg(1, SHUT_WR),
    allow(SCMP_SYS(ioctl)).on(bridge_slot::agent_in).arg(1, TIOCSWINSZ),  // The agent's own terminal.
};

}  // namespace

int main(int argc, char** argv) {
    using namespace cordon::bridge;
    const std::string_view role = argc > 1 ? argv[1] : "";
    if (role == "collect") return collector::collect(std::vector<std::string>(argv + 2, argv + argc));
    if (role == "apply") return applier::apply(std::vector<std::string>(argv + 2, argv + argc));

    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(loop_rules);
    filter.add(policy);
    // Failing up to here is safe: admission waits for our first pulse.
    if (argc != 2 || !drop_privileges(uids::bridge, Keep::nothing) || !open_loop()) return 255;
    const auto proof = confine(filter);
    if (!proof) return 255;

    Heartbeat heartbeat;
    Gateway gateway;
    std::optional<Agent> agent;
    std::optional<Terminal> terminal;
    Listener listener(gateway);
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
