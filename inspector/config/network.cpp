#include "inspector/config/network.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/protocol/relay.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_host_name = 253;

bool is_ip(const std::string& host) {
    in_addr parsed{};
    return host.contains(':') || ::inet_pton(AF_INET, host.c_str(), &parsed) == 1;
}

// One spelling for each IPv6 address. Nothing if it is not that of a single host.
std::optional<std::string> plain_ipv6(const std::string& host) {
    in6_addr address{};
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (::inet_pton(AF_INET6, host.c_str(), &address) != 1 || IN6_IS_ADDR_UNSPECIFIED(&address) ||
        IN6_IS_ADDR_MULTICAST(&address) || IN6_IS_ADDR_LINKLOCAL(&address) || IN6_IS_ADDR_V4MAPPED(&address))
        return std::nullopt;
    return ::inet_ntop(AF_INET6, &address, text.data(), text.size());
}

std::optional<std::string> plain_host(const std::string& host) {
    if (host.contains(':')) return plain_ipv6(host);
    if (in_addr address{}; ::inet_pton(AF_INET, host.c_str(), &address) == 1) {
        const std::uint32_t first = ntohl(address.s_addr) >> 24;
        return first == 0 || first >= 224 ? std::nullopt : std::optional(host);
    }
    // A resolver would take "10.1" or "0x7f000001" for an address, and "10.0.0.256" is a slip.
    in_addr loose{};
    const bool numeric =
        host.find_first_not_of("0123456789.") == host.npos || ::inet_aton(host.c_str(), &loose) != 0;
    const bool empty_label = host.starts_with('.') || host.ends_with('.') || host.contains("..");
    return numeric || empty_label || host.size() > max_host_name ? std::nullopt : std::optional(host);
}

Address read_destination(const Table& server, const std::string& text) {
    const auto fail = [&](std::string_view problem) {
        server.fail("network", fmt::format("\"{}\" {}", text.substr(0, 300), problem));
    };
    // It may hold a password, so it is not repeated.
    if (text.contains('@') || text.contains("://"))
        server.fail("network",
                    "takes no URL or user name; give a host and a port, as in \"db.example:5432\"");
    if (text.contains('*') || text.contains('/')) fail("is a pattern; list each host with its port");
    std::optional<Address> address = parse_address(text);
    if (!address)
        fail("is not a host and a port from 1 to 65535, as in \"db.example:5432\" or \"[::1]:5432\"");
    const std::optional<std::string> host = plain_host(address.value().host);
    if (!host) fail("does not name one host; give its name, or its whole IP address");
    return {host.value(), address.value().port};
}

}  // namespace

bool read_host_network(const Table& server) {
    return !server.is_list("network") && server.flag("network");
}

std::vector<std::string> read_destinations(const Table& server) {
    if (!server.is_list("network")) return {};
    const std::vector<std::string> texts = server.texts("network");
    if (texts.size() > relay::max_destinations)
        server.fail("network", fmt::format("lists more than {} destinations", relay::max_destinations));
    std::vector<std::string> destinations;
    for (const std::string& text : texts) {
        destinations.push_back(read_destination(server, text).text());
        // A repeat, or "localhost" beside "127.0.0.1", is served by the first.
        const std::vector<RelayedAddress> relayed = relayed_addresses(destinations);
        if (std::ranges::count(relayed, relayed.back().inside, &RelayedAddress::inside) > 1)
            destinations.pop_back();
    }
    return destinations;
}

std::optional<std::string> fixed_address_of(const std::string& host) {
    // Programs such as curl never look up a name under "localhost".
    if (host == "localhost" || host.ends_with(".localhost") || host == "0.0.0.0") return "127.0.0.1";
    return is_ip(host) ? plain_host(host) : std::nullopt;
}

std::vector<RelayedAddress> relayed_addresses(const std::vector<std::string>& destinations) {
    std::vector<RelayedAddress> relayed;
    std::map<std::string, std::string> named{{"localhost", "127.0.0.1"}};
    for (const std::string& text : destinations) {
        const Address outside = parse_address(text).value();
        if (const auto fixed = fixed_address_of(outside.host)) named.try_emplace(outside.host, *fixed);
        named.try_emplace(outside.host, fmt::format("127.99.0.{}", named.size()));
        relayed.push_back({outside, {named.at(outside.host), outside.port}});
    }
    return relayed;
}

}  // namespace cordon::inspector
