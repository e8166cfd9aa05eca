#include <arpa/inet.h>

#include <algorithm>

#include "common/text/url.hpp"
#include "inspector/tools/kube/objects.hpp"

namespace cordon::inspector::kube {
namespace {

using json::Array;
using json::Object;

// Behind a proxy, only the proxy is dialled.
std::vector<Address> destinations(const Plan& plan) {
    std::vector<Address> all;
    const auto add = [&all](const Address& address) {
        if (std::ranges::count(all, address) == 0) all.push_back(address);
    };
    for (const Endpoint* endpoint : plan.endpoints()) {
        if (const auto url = parse_url(endpoint->proxy.empty() ? endpoint->url : endpoint->proxy))
            add(url->address);
    }
    for (const Server& server : plan.servers) {
        for (const std::string& text : server.destinations) {
            if (const auto address = parse_address(text)) add(*address);
        }
    }
    return all;
}

// Empty for a name.
std::string block_of(const std::string& host) {
    in6_addr parsed{};
    if (::inet_pton(AF_INET, host.c_str(), &parsed) == 1) return host + "/32";
    if (::inet_pton(AF_INET6, host.c_str(), &parsed) == 1) return host + "/128";
    return "";
}

bool is_in_pod(const Address& address) {
    const std::string block = block_of(address.host);
    return address.host == "localhost" || block.starts_with("127.") || block == "::1/128";
}

Object port(const char* protocol, int number) {
    return {{"protocol", protocol}, {"port", number}};
}

// To any address. NodeLocal DNSCache answers on the node's own network, where no selector finds it, at an
// address that each cluster chooses. Little is lost: the cluster's resolver passes questions on to the world
// anyway.
Object cluster_dns() {
    return {{"ports", Array{port("UDP", 53), port("TCP", 53)}}};
}

}  // namespace

std::vector<Address> loopback_destinations(const Plan& plan) {
    std::vector<Address> found;
    std::ranges::copy_if(destinations(plan), std::back_inserter(found), is_in_pod);
    return found;
}

Array egress_rules(const Config& config) {
    // An empty rule allows everything.
    if (std::ranges::any_of(config.stdio_servers, &StdioServer::network)) return Array{Object{}};
    Array rules;
    std::set<int> named_ports;
    for (const Address& address : destinations(config.plan)) {
        if (is_in_pod(address)) continue;
        const std::string block = block_of(address.host);
        if (block.empty()) {
            named_ports.insert(address.port);
            continue;
        }
        rules.emplace_back(Object{{"to", Array{Object{{"ipBlock", Object{{"cidr", block}}}}}},
                                  {"ports", Array{port("TCP", address.port)}}});
    }
    // A NetworkPolicy knows no names, so for these it can hold only the port.
    for (const int number : named_ports) rules.emplace_back(Object{{"ports", Array{port("TCP", number)}}});
    if (!named_ports.empty()) rules.emplace_back(cluster_dns());
    return rules;
}

}  // namespace cordon::inspector::kube
