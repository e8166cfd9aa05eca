// The run's MCP servers: one client for each, and the way from a request to its tool, prompt or resource.
#pragma once

#include <deque>
#include <set>

#include "gatewayd/guard/sink.hpp"
#include "gatewayd/guard/sinks/catalog.hpp"
#include "gatewayd/guard/sinks/instructions.hpp"
#include "gatewayd/guard/sinks/replies.hpp"
#include "gatewayd/guard/sinks/server_call.hpp"
#include "gatewayd/http/transfer.hpp"
#include "gatewayd/mcp/client.hpp"

namespace cordon::gatewayd {

class Tools {
public:
    Tools(const Plan& plan, audit::Log& log, Http& http);

    void keep_unaliased() { catalog_.keep_unaliased(); }
    // Calls `done` once every server has greeted and listed, or failed to.
    void greet(std::function<void()> done);
    // The request's body must be the arguments, as one JSON object.
    [[nodiscard]] std::unique_ptr<Sink> sink(std::size_t tool, Shape shape, CallTerms terms = {});
    // `index` is one of `plan.tools`, or wire::uri_index. `terms` is the second line of a
    // wire::Kind::mcp_call.
    [[nodiscard]] Routed route(std::size_t index, Shape shape, std::string arguments, std::string_view terms);

    [[nodiscard]] const Catalog& catalog() const { return catalog_; }
    [[nodiscard]] const std::deque<mcp::Client>& clients() const { return clients_; }
    // Both once the servers have greeted.
    [[nodiscard]] const Instructions& instructions(std::size_t server) const {
        return instructions_.at(server);
    }
    [[nodiscard]] std::string instructions_for_agent() const;

private:
    void note_started(std::size_t server);
    void share_greeting_time();
    void record_instructions();

    const Plan& plan_;
    audit::Log& log_;
    Catalog catalog_;
    Forms forms_;
    std::deque<mcp::Client> clients_;
    std::set<std::size_t> starting_;
    std::function<void()> greeted_;
    std::vector<Instructions> instructions_;
};

}  // namespace cordon::gatewayd
