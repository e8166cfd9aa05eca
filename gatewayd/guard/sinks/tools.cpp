#include "gatewayd/guard/sinks/tools.hpp"

#include "gatewayd/mcp/definition.hpp"

namespace cordon::gatewayd {

Tools::Tools(const Plan& plan, Guard& guard, audit::Log& log, Http& http, Reply reply)
    : plan_(plan), guard_(guard), reply_(std::move(reply)), catalog_(plan, log) {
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

bool Tools::call(std::uint32_t id, Shape shape, std::size_t tool, json::Value arguments) {
    const auto [entry, fresh] = calls_.try_emplace(id);
    if (!fresh) return false;
    Call& call = entry->second;
    call.shape = shape;
    call.tool = tool;
    call.arguments = std::move(arguments);
    call.timeout.emplace([this, id] { abort(id, reason::upstream_timeout); })
        .start(plan_.limits.call_timeout);
    mcp::Client& client = clients_[plan_.tools[tool].server];
    // A denied sink sees nothing, not even the listing that its call would have caused.
    if (!client.settled() && (catalog_.closed_for_good(tool) ||
                              guard_.would_deny(plan_.tools[tool].sink, identity(tool), call.arguments))) {
        dispatch(id, tool);
    } else {
        // All waiting happens before the checks, so a call is judged by the labels and rules of its dispatch.
        client.when_settled([this, id, tool] { dispatch(id, tool); });
    }
    return true;
}

std::string_view Tools::identity(std::size_t tool) const {
    const Server& server = plan_.servers[plan_.tools[tool].server];
    return server.endpoint ? server.endpoint->url : server.name;
}

void Tools::dispatch(std::uint32_t id, std::size_t awaited) {
    const auto found = calls_.find(id);
    // The call may have ended while it waited, and its id gone to one whose server has not settled.
    if (found == calls_.end() || found->second.ticket || found->second.tool != awaited) return;
    Call& call = found->second;
    const Tool& tool = plan_.tools[call.tool];
    mcp::Client& client = clients_[tool.server];
    if (!client.greeted() && !catalog_.closed_for_good(call.tool) &&
        !guard_.would_deny(tool.sink, identity(call.tool), call.arguments)) {
        return abort(id, reason::upstream_error);
    }
    if (const std::string_view closed = catalog_.closed(call.tool); !closed.empty()) {
        guard_.deny(&tool.sink, reason::tool_closed, closed);
        return finish(id, reason::tool_closed);
    }

    const json::Value arguments = std::move(call.arguments);
    const std::string sent = json::dump(arguments);
    const auto ticket = guard_.authorize(tool.sink, identity(call.tool), arguments, sent);
    if (!ticket) return finish(id, ticket.error());
    call.ticket = *ticket;
    std::vector<std::string> headers;
    if (client.mirrors())
        mcp::mirror_arguments(catalog_.definition(call.tool)["inputSchema"], arguments, headers);
    call.upstream_id = client.call(tool.sink.name, sent, std::move(headers),
                                   [this, id](mcp::Answer answer) { complete(id, std::move(answer)); });
}

void Tools::complete(std::uint32_t id, mcp::Answer answer) {
    if (!answer) {
        return abort(id, answer.error().fault == mcp::Fault::too_large ? reason::response_too_large
                                                                       : reason::upstream_error);
    }
    const Call& call = calls_.at(id);
    const std::string reply = result_reply(call.shape, std::move(*answer));
    finish(id, guard_.release(*call.ticket, reply), reply);
}

void Tools::abort(std::uint32_t id, Reason why) {
    const auto found = calls_.find(id);
    if (found == calls_.end()) return;
    const Call& call = found->second;
    const Tool& tool = plan_.tools[call.tool];
    if (call.ticket) {
        clients_[tool.server].cancel(call.upstream_id);
        guard_.settle(*call.ticket, why);
    } else {
        guard_.deny(&tool.sink, why);
    }
    finish(id, why);
}

void Tools::finish(std::uint32_t id, Reason why, std::string_view reply) {
    const auto call = calls_.extract(id);
    why.empty() ? reply_(id, reply) : reply_(id, denial_reply(call.mapped().shape, why));
}

}  // namespace cordon::gatewayd
