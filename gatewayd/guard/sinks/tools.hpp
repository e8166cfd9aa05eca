// Tools as sinks: carries each call from the guard to its server and back.
#pragma once

#include <deque>

#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/catalog.hpp"
#include "gatewayd/guard/sinks/replies.hpp"
#include "gatewayd/mcp/client.hpp"

namespace cordon::gatewayd {

class Tools {
public:
    using Reply = std::function<void(std::uint32_t id, std::string_view body)>;

    Tools(const Plan& plan, Guard& guard, audit::Log& log, Http& http, Reply reply);

    // Calls `done` once every server has greeted and listed, or failed to.
    void greet(std::function<void()> done);

    // False if the id is already in use.
    [[nodiscard]] bool call(std::uint32_t id, Shape shape, std::size_t tool, json::Value arguments);
    void cancel(std::uint32_t id) { abort(id, reason::cancelled); }

    [[nodiscard]] std::size_t open_calls() const { return calls_.size(); }
    [[nodiscard]] const Catalog& catalog() const { return catalog_; }
    [[nodiscard]] const std::deque<mcp::Client>& clients() const { return clients_; }

private:
    struct Call {
        Shape shape{};
        std::size_t tool = 0;
        json::Value arguments;
        std::optional<Ticket> ticket;  // From dispatch on.
        std::int64_t upstream_id = 0;
        std::optional<Timer> timeout;
    };

    [[nodiscard]] std::string_view identity(std::size_t tool) const;  // Of its server, for Cedar.
    void dispatch(std::uint32_t id, std::size_t awaited);
    void complete(std::uint32_t id, mcp::Answer answer);
    void abort(std::uint32_t id, Reason why);
    void finish(std::uint32_t id, Reason why, std::string_view reply = {});

    const Plan& plan_;
    Guard& guard_;
    Reply reply_;
    Catalog catalog_;
    std::deque<mcp::Client> clients_;
    std::map<std::uint32_t, Call> calls_;
};

}  // namespace cordon::gatewayd
