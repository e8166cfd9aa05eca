// How a scoped server's relay meets the guard. It asks before each connection, and the guard answers each
// question in order with one byte, once the connection has its row in the audit.
#pragma once

#include "common/protocol/dial.hpp"

namespace cordon::relay {

inline constexpr std::size_t max_destinations = 32;
// For one server in one run. It bounds the rows that a server can add to the audit.
inline constexpr std::uint64_t max_connections = 100'000;

struct Note {
    std::uint8_t destination;  // In Server::destinations.
    // `connected` asks for a connection. Anything else says why one that was allowed was not made.
    dial::Result event;
};

enum class Verdict : char { deny = 'd', allow = 'a' };

namespace slot {
enum : int {
    guard = helper_slot::first_free,
    first_listener,  // Two for each destination: a listener in the server's network, then a channel to the
                     // dialer.
};
}

// The guard's end, by the index in Plan::servers.
constexpr int guard_slot(std::size_t server) {
    return gatewayd_slot::first_courier + max_couriers + static_cast<int>(server);
}

}  // namespace cordon::relay
