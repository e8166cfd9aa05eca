// One connection to the loopback: reads a request within its limits, routes it, writes the answer.
#pragma once

#include "bridge/gateway.hpp"
#include "bridge/loopback/budget.hpp"
#include "bridge/loopback/request.hpp"

namespace cordon::bridge {

class Connection {
public:
    // A `surplus` connection is one too many: it is read only far enough to be refused in the right shape.
    Connection(Fd socket, Gateway& gateway, Budget& budget, bool surplus, std::function<void()> closed);

private:
    enum class State : std::uint8_t { idle, reading, calling, streaming, closing, closed };

    void advance();
    void read_request();
    [[nodiscard]] bool waits_for_room() const { return room_ && !room_->is_granted(); }
    void route(const Request& request);
    void call(wire::Kind kind, std::uint16_t detail, std::string_view body, Gateway::Handler handler);
    void route_mcp(const Request& request);
    void relay(const wire::Header& header, std::string_view message);
    void hold_stream(bool held);
    [[nodiscard]] std::string head_of(int status, std::string_view headers,
                                      std::optional<std::size_t> length) const;
    void refuse(wire::Refusal refusal);
    void respond(int status, std::string_view before, std::string_view body = {},
                 std::string_view after = {});
    void end_response();
    void close();

    Gateway& gateway_;
    Budget& budget_;
    const bool surplus_;
    std::function<void()> closed_;
    State state_ = State::idle;
    std::optional<RequestReader> reader_;
    std::uint32_t call_ = 0;
    std::optional<Budget::Claim> room_;
    bool continued_ = false, held_ = false;
    Stream socket_;
    Timer timeout_;
};

}  // namespace cordon::bridge
