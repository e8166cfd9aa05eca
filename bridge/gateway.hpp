// The bridge's one socket to gatewayd. It is always read, so silence there means a fault.
#pragma once

#include <map>

#include "common/json/json.hpp"
#include "common/protocol/mcp.hpp"
#include "common/protocol/plan.hpp"
#include "common/protocol/wire.hpp"
#include "common/sys/loop.hpp"

namespace cordon::bridge {

// What gatewayd tells the bridge. gatewayd enforces all of it again.
struct Terms {
    Protocol protocol = Protocol::frames;
    std::size_t frame = 0, output = 0, stderr_bytes = 0;
    std::map<std::string, std::uint16_t, std::less<>> tools, http;  // The index of each alias.
    bool result = false, stream_result = false;
    bool has_instructions = false;
    json::Array models;              // {name, dialect} for each entry of each model's `allow`.
    json::Array mirrors;             // For each tool, the arguments that a call repeats in headers.
    std::vector<mcp::Offer> offers;  // The kind of each of `tools` that a server serves.

    [[nodiscard]] mcp::Offer offer_of(std::size_t index) const {
        return index < offers.size() ? offers[index] : mcp::Offer::tool;
    }
};

class Gateway {
public:
    using Handler = std::function<void(const wire::Header&, std::string_view body)>;

    Gateway();

    std::function<void(std::string_view)> on_input;
    [[nodiscard]] const Terms& terms() const { return terms_; }

    // `handler` gets one reply, or chunks and their end.
    std::uint32_t request(wire::Kind kind, std::uint16_t detail, std::string_view body, Handler handler);
    // The same for a message in two parts, which need not be joined first.
    std::uint32_t request(wire::Kind kind, std::uint16_t detail, std::string_view head, std::string_view body,
                          Handler handler);
    void cancel(std::uint32_t id);
    void hold(std::uint32_t id, bool held);
    // For an outflow that has been asked for more.
    void send_piece(std::uint32_t id, std::string_view piece);
    void audit(wire::Refusal refusal);

    // Counts what the agent sent, other than to a model, against limits.output.
    void charge(std::size_t bytes);

private:
    void send(wire::Kind kind, std::uint32_t id, std::uint16_t detail, std::string_view body = {});
    void receive();
    void deliver(const wire::Header& header, std::string_view body);
    void welcome(std::string_view body);
    void check_pulse();

    Terms terms_;
    std::map<std::uint32_t, Handler> waiting_;
    std::uint32_t last_id_ = 0;
    std::size_t charged_ = 0, unread_ = 0;
    Millis last_heard_{};
    Stream socket_;
    Timer pulse_check_;
};

}  // namespace cordon::bridge
