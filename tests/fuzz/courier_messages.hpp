// Writes and reads what passes between the guard and a courier.
#pragma once

#include "gatewayd/http/transfer.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {

struct CourierMessage {
    courier::Header header;
    std::string_view body;
};

inline std::string courier_message(courier::Kind kind, std::uint64_t id, std::uint16_t detail,
                                   std::string_view body = {}) {
    const courier::Header header{id, static_cast<std::uint32_t>(body.size()), kind, detail};
    return std::string(header.bytes()).append(body);
}

// Those that are whole. They point into `stream`.
inline std::vector<CourierMessage> courier_messages(std::string_view stream) {
    std::vector<CourierMessage> messages;
    while (const auto header = framing::peek<courier::Header>(stream)) {
        const auto body = framing::body(*header, stream);
        if (!body) break;
        messages.push_back({*header, *body});
        stream.remove_prefix(sizeof *header + body->size());
    }
    return messages;
}

// With one endpoint, whose courier is the target itself: nothing is ever dialed.
inline const Plan& courier_plan() {
    static const Plan plan{.servers = {{.name = "s", .endpoint = Endpoint{.url = "http://a.invalid/mcp"}}}};
    return plan;
}

inline const Endpoint& courier_endpoint() {
    return *courier_plan().servers.front().endpoint;
}

}  // namespace cordon::fuzz
