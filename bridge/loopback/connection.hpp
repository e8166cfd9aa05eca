// One connection to the loopback: reads a request within its limits, routes it, writes the answer.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bridge/gateway.hpp"
#include "bridge/loopback/budget.hpp"
#include "bridge/loopback/channel.hpp"
#include "bridge/loopback/mcp_exchange.hpp"
#include "bridge/loopback/request.hpp"
#include "bridge/loopback/sink_hosts.hpp"

namespace cordon::bridge {

// What all connections have in common.
struct Shared {
    Gateway& gateway;
    Budget room;  // For large requests. One that finds none stays unread, in the agent's own socket.
    Budget turns, sink_turns;  // For calls. One to an HTTP sink needs the second, and then the first.
    std::size_t connections = 0;
    McpMemory mcp;
};

class Connection {
public:
    // With `sink_hosts` it came to a sink's own address, and otherwise to Cordon's port.
    Connection(Fd socket, Shared& shared, SinkHosts* sink_hosts, std::function<void()> closed);

    // Zero if it is busy.
    [[nodiscard]] Millis idle_time(Millis time) const;
    void close();

private:
    enum class State : std::uint8_t { idle, reading, queued, calling, streaming, closing, closed };

    void advance();
    void read_request();
    [[nodiscard]] std::optional<wire::Refusal> check(const Request& request);
    [[nodiscard]] bool waits_for_room() const { return room_ && !room_->is_granted(); }
    void take_turn();
    void end_turn();
    void route(const Request& request);
    void forward(wire::Kind kind, std::uint16_t detail, std::string head);
    void route_mcp(const Request& request);
    void write_event(std::string_view event, bool last);
    void write_reply(const wire::Header& header, std::string_view message);
    void hold_stream(bool held);
    [[nodiscard]] std::string head_of(int status, std::string_view headers,
                                      std::optional<std::size_t> length);
    void refuse(wire::Refusal refusal);
    void respond(int status, std::string_view before, std::string_view body = {}, std::string_view after = {},
                 std::string_view more_headers = {});
    void end_response();

    Shared& shared_;
    Gateway& gateway_;
    SinkHosts* sink_hosts_;
    std::function<void()> closed_;
    State state_ = State::idle;
    Millis last_active_ = now();
    std::optional<RequestReader> reader_;
    std::optional<SinkHosts::Destination> destination_;
    std::uint32_t call_ = 0;
    std::shared_ptr<McpExchange> exchange_;
    std::optional<Budget::Claim> room_, sink_turn_, turn_;
    bool continued_ = false, held_ = false, chunked_ = false;
    Channel socket_;
    Timer timeout_;
};

}  // namespace cordon::bridge
