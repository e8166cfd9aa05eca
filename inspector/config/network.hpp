// A server's `network` key: false, true, or the only destinations that it may reach.
#pragma once

#include "common/text/url.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

// Whether it is `true`.
[[nodiscard]] bool read_host_network(const Table& server);
// Each as "host:port", in lower case and once.
[[nodiscard]] std::vector<std::string> read_destinations(const Table& server);

// Where a scoped server finds a destination in its own network, and where the relay listens.
struct RelayedAddress {
    Address outside;
    // Always numeric. A name gets a loopback address of its own, and an address keeps itself.
    Address inside;
};

// The numeric address at which programs seek this host without asking a resolver, if they do.
[[nodiscard]] std::optional<std::string> fixed_address_of(const std::string& host);

[[nodiscard]] std::vector<RelayedAddress> relayed_addresses(const std::vector<std::string>& destinations);

}  // namespace cordon::inspector
