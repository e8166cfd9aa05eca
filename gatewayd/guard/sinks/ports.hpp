// Forwarded ports as a sink: one call for each connection, whose pieces are what the agent's server sends,
// and whose response is what the operator's browser sends.
#pragma once

#include <map>

#include "gatewayd/guard/guard.hpp"
#include "gatewayd/ports/link.hpp"

namespace cordon::gatewayd {

class PortLinks {
public:
    explicit PortLinks(Guard& guard);

    // Ends every connection, and takes no more.
    void close();

private:
    class Serving;
    struct Connection {
        std::weak_ptr<Call> call;
        std::optional<Ticket> ticket;  // Once it has been allowed.
        bool browser_may_send = false;
    };

    void open(std::uint32_t id, std::uint16_t port);
    void hear_outer(ports::Kind kind, std::uint32_t id, std::string_view body);
    void hear_inner(ports::Kind kind, std::uint32_t id, std::string_view body);
    void hear_call(std::uint32_t id, const Message& message);

    Guard& guard_;
    const Ports& plan_;
    std::map<std::uint32_t, Connection> open_;
    std::uint64_t opened_ = 0;
    bool closed_ = false;
    ports::Link outer_, inner_;
};

}  // namespace cordon::gatewayd
