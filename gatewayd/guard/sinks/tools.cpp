#include "gatewayd/guard/sinks/tools.hpp"

#include "gatewayd/mcp/definition.hpp"

namespace cordon::gatewayd {

namespace {

class ToolCall final : public Sink {
public:
    ToolCall(const Plan& run_plan, std::size_t index, Shape shape, const Catalog& catalog,
             mcp::Client& client)
        : tool_(run_plan.tools.at(index)),
          server_(run_plan.servers.at(tool_.server)),
          index_(index),
          shape_(shape),
          catalog_(catalog),
          client_(client) {}

    [[nodiscard]] const SinkPlan& plan() const override { return tool_.sink; }
    [[nodiscard]] std::string_view identity() const override {
        return server_.endpoint ? server_.endpoint->url : server_.name;
    }

    [[nodiscard]] bool ready() const override { return *just_listed_ || client_.settled(); }

    // Some servers must be asked before every call, so a listing holds only for the turn in which it ends.
    void prepare(const std::function<void()>& done) override {
        client_.when_settled([just_listed = just_listed_, done] {
            *just_listed = true;
            done();
            *just_listed = false;
        });
    }

    [[nodiscard]] std::optional<Refusal> closed() const override {
        const Refusal shut{Reason::tool_closed, std::string(catalog_.closed(index_))};
        if (catalog_.closed_for_good(index_)) return shut;
        if (!ready()) return std::nullopt;
        if (!client_.greeted()) return Refusal{Reason::upstream_error};
        if (!shut.note.empty()) return shut;
        return std::nullopt;
    }

    void dispatch(Ticket ticket) override {
        const std::string& checked = ticket.request().body;
        std::vector<std::string> headers;
        if (client_.mirrors()) {
            const json::Value schema = mcp::mirrored_part(catalog_.definition(index_)["inputSchema"]);
            if (schema.is_object()) mcp::mirror_arguments(schema, json::parse(checked).value(), headers);
        }
        upstream_id_ = client_.call(
            tool_.sink.name, checked, std::move(headers), [ticket, shape = shape_](mcp::Answer answer) {
                if (answer) return ticket.answer({.body = result_reply(shape, std::move(*answer))});
                const bool too_large = answer.error().fault == mcp::Fault::too_large;
                ticket.fail(too_large ? Reason::response_too_large : Reason::upstream_error);
            });
    }

    Outcome stop(std::optional<Reason> /*why*/) override {
        client_.cancel(upstream_id_);
        return {};
    }

    [[nodiscard]] Response refusal(const Refusal& why, bool /*in_stream*/) const override {
        return {.body = refusal_reply(shape_, why)};
    }

private:
    const Tool& tool_;
    const Server& server_;
    std::size_t index_;
    Shape shape_;
    const Catalog& catalog_;
    mcp::Client& client_;
    std::shared_ptr<bool> just_listed_ = std::make_shared<bool>(false);  // The listing may outlast the call.
    std::int64_t upstream_id_ = 0;
};

}  // namespace

Tools::Tools(const Plan& plan, audit::Log& log, Http& http) : plan_(plan), catalog_(plan, log) {
    int slot = gatewayd_slot::first_server;
    for (const Server& server : plan.servers) {
        const std::size_t index = clients_.size();
        mcp::Client::Events events{
            [this, index] { catalog_.begin_listing(index); },
            [this, index](const json::Value& tool) { catalog_.see(index, tool, clients_[index].mirrors()); },
            [this, index](bool whole) { catalog_.end_listing(index, whole); }};
        clients_.emplace_back(server, plan.limits, std::move(events), [&](mcp::Receiver& receiver) {
            if (server.endpoint) return mcp::over_http(http, *server.endpoint, plan.limits.frame, receiver);
            slot += 2;
            return mcp::over_stdio(Fd(slot - 2), Fd(slot - 1), plan.limits.frame, receiver);
        });
    }
}

void Tools::greet(std::function<void()> done) {
    const auto one_less = [left = std::make_shared<std::size_t>(clients_.size() + 1),
                           done = std::move(done)] {
        if (--*left == 0) done();
    };
    for (mcp::Client& client : clients_) client.when_settled(one_less);
    one_less();
}

std::unique_ptr<Sink> Tools::sink(std::size_t tool, Shape shape) {
    return std::make_unique<ToolCall>(plan_, tool, shape, catalog_, clients_.at(plan_.tools.at(tool).server));
}

}  // namespace cordon::gatewayd
