// Tools as sinks: one MCP client for each server, and the Sink that carries a call to one.
#pragma once

#include <deque>

#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/guard/sinks/catalog.hpp"
#include "gatewayd/guard/sinks/replies.hpp"
#include "gatewayd/mcp/client.hpp"

namespace cordon::gatewayd {

class Tools {
public:
    Tools(const Plan& plan, audit::Log& log, Http& http);

    // Calls `done` once every server has greeted and listed, or failed to.
    void greet(std::function<void()> done);
    // The request's body must be the arguments, as one JSON object.
    [[nodiscard]] std::unique_ptr<Sink> sink(std::size_t tool, Shape shape);

    [[nodiscard]] const Catalog& catalog() const { return catalog_; }
    [[nodiscard]] const std::deque<mcp::Client>& clients() const { return clients_; }

private:
    const Plan& plan_;
    Catalog catalog_;
    std::deque<mcp::Client> clients_;
};

}  // namespace cordon::gatewayd
