// One connection to the loopback: reads a request within its limits, routes it, writes the answer.
#pragma once

#include "bridge/gateway.hpp"
#include "bridge/loopback/request.hpp"

namespace cordon::bridge {

class Connection {
public:
    // A `surplus` connection is one too many: it is read only far enough to be refused in the right shape.
    Connection(Fd socket, Gateway& gateway, bool surplus, std::function<void()> closed);

private:
    enum class State : std::uint8_t { idle, reading, calling, streaming, closing, closed };

    void advance();
    void read_request();
    void route_later();
    void route(const Request& request);
    void call(wire::Kind kind, std::uint16_t detail, std::string_view body, Gateway::Handler handler);
    void relay_model(const wire::Header& header, std::string_view body);
    void refuse(wire::Refusal refusal);
    void respond(int status, std::string_view before, std::string_view body = {},
                 std::string_view after = {});
    void end_response();
    void close();

    Gateway& gateway_;
    const bool surplus_;
    std::function<void()> closed_;
    State state_ = State::idle;
    std::optional<RequestReader> reader_;
    std::uint32_t call_ = 0;
    bool continued_ = false;
    Stream socket_;
    Timer timeout_;
};

}  // namespace cordon::bridge
