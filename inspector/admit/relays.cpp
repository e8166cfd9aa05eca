#include "inspector/admit/relays.hpp"

#include "common/protocol/relay.hpp"
#include "common/sys/mutation.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/admit/plumbing.hpp"
#include "inspector/config/network.hpp"
#include "inspector/runtime/listen.hpp"

namespace cordon::inspector {
namespace {

// The server's sandbox has been inspected, and waits at its gate.
void start_relay(Run& run, const Bubblewrap& sandbox, const Server& server, Slots slots) {
    std::vector<Address> inside;
    for (const RelayedAddress& relayed : relayed_addresses(server.destinations))
        inside.push_back(relayed.inside);
    std::vector<Address> opened = inside;
    if (MUTATED(extra_door)) opened.push_back({"127.0.0.1", 1});
    std::vector<Fd> listeners = listen_inside(sandbox.pid(), opened);
    if (const std::string fault = verify_listeners(observe_listeners(sandbox.pid()), inside); !fault.empty())
        refuse("the sandbox of server {} failed inspection: {}", server.name, fault);

    int slot = relay::slot::first_listener;
    for (Fd& listener : listeners) {
        slots.give(slot, std::move(listener));
        slot += 2;
    }
    Command command{.argv = {sibling("cordon-gatewayd"), "relay", std::to_string(inside.size())},
                    .env = child_environment(),
                    .slots = std::move(slots)};
    Helper& helper = run.start_helper(
        Role{.name = "the relay of server " + server.name, .command = std::move(command), .lingers = true});
    helper.await_report(run.waiter);
}

}  // namespace

void add_relays(Run& run, Plumbing& plumbing, Dialer& dialer) {
    for (std::size_t i = 0; i < run.config.stdio_servers.size(); ++i) {
        const std::size_t index = run.config.stdio_servers[i].index;
        const Server& server = run.config.plan.servers[index];
        if (server.destinations.empty()) continue;
        Slots slots;
        Pipe link = make_socket_pair();
        slots.give(relay::slot::guard, std::move(link.read));
        plumbing.guard.give(relay::guard_slot(index), std::move(link.write));
        // A mutant that shares the host's network must not listen there.
        if (MUTATED(network)) continue;
        int slot = relay::slot::first_listener + 1;
        for (const RelayedAddress& relayed : relayed_addresses(server.destinations)) {
            slots.give(slot, dialer.channel_to(relayed.outside));
            slot += 2;
        }
        plumbing.with_servers.emplace_back([&run, &server, i, held = std::move(slots)]() mutable {
            const Bubblewrap& sandbox = *std::next(run.servers.begin(), static_cast<std::ptrdiff_t>(i));
            start_relay(run, sandbox, server, std::move(held));
        });
    }
}

}  // namespace cordon::inspector
