#include "inspector/admit/couriers.hpp"

#include "common/protocol/courier.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/helper.hpp"
#include "inspector/keeper/command.hpp"

namespace cordon::inspector {
namespace {

// With a proxy, only the proxy is ever connected to.
Address first_hop(const Endpoint& endpoint) {
    const std::string& text = endpoint.proxy.empty() ? endpoint.url : endpoint.proxy;
    const auto url = parse_url(text);
    if (!url) reject("{} is not a valid URL", text);
    return url->address;
}

void add_courier(const Endpoint& endpoint, int number, Slots slots, Slots& user, Dialer& dialer,
                 const StartHelper& start_helper) {
    std::vector<std::string> variables;
    variables.reserve(endpoint.headers.size());
    for (const SecretHeader& header : endpoint.headers) variables.push_back(header.value.variable);
    Command command{.argv = {sibling("cordon-gatewayd"), "courier", std::to_string(number)},
                    .env = child_environment(variables),
                    .slots = std::move(slots)};

    // A courier need not know what kind of sink it serves, and must not know of any other.
    Plan own;
    own.telemetry = endpoint;
    command.slots.give(courier_slot::plan, make_memory_file(pack(own)));
    // Most runs never use their package registries, and must start on a host that is offline.
    const bool on_demand = endpoint.registry != Registry::none;
    command.slots.give(courier_slot::dialer, dialer.channel_to(first_hop(endpoint), on_demand));
    Pipe link = make_payload_link();
    command.slots.give(courier_slot::guard, std::move(link.read));
    user.give(gatewayd_slot::first_courier + number, std::move(link.write));
    start_helper(Role{.name = "the courier for " + endpoint.url, .command = std::move(command)});
}

}  // namespace

Fd Dialer::channel_to(const Address& address, bool on_demand) {
    Pipe channel = make_socket_pair();
    slots_.give(dialer_slot::first_channel + static_cast<int>(addresses_.size()), std::move(channel.read));
    addresses_.push_back((on_demand ? "?" : "") + address.text());
    return std::move(channel.write);
}

void Dialer::start(const StartHelper& start_helper) {
    if (addresses_.empty()) return;
    Command command{.argv = {sibling("cordon-gatewayd"), "dialer"}, .slots = std::move(slots_)};
    command.argv.insert(command.argv.end(), addresses_.begin(), addresses_.end());
    start_helper(Role{.name = "the dialer", .command = std::move(command), .holds_payload = false});
}

void add_couriers(const Plan& plan, Slots& user, Dialer& dialer, const StartHelper& start_helper,
                  Keepers* keepers) {
    const std::vector<const Endpoint*> endpoints = plan.endpoints();
    if (endpoints.size() > max_couriers)
        reject("at most {} servers, models and HTTP sinks can have a URL; remove some", max_couriers);
    int number = 0;
    for (const Endpoint* endpoint : endpoints) {
        Endpoint own = keepers != nullptr ? *endpoint : with_secrets(*endpoint);
        Slots slots;
        if (keepers != nullptr) {
            slots.give(courier_slot::verdict, keepers->hear_courier(*endpoint));
            if (Fd keeper = keepers->take_over(own)) slots.give(courier_slot::keeper, std::move(keeper));
        }
        add_courier(own, number++, std::move(slots), user, dialer, start_helper);
    }
    if (keepers != nullptr) keepers->start();
}

Plan without_keys(Plan plan) {
    for (const Endpoint* endpoint : plan.endpoints()) {
        // They point into this copy.
        Endpoint& copy = *const_cast<Endpoint*>(endpoint);
        for (SecretHeader& header : copy.headers) header = {.name = header.name};
        if (copy.oauth) copy.oauth = OAuth{.server = copy.oauth->server};
    }
    return plan;
}

}  // namespace cordon::inspector
