// A call to a server, from its request to its result.
#include <utility>

#include "gatewayd/mcp/client.hpp"
#include "gatewayd/mcp/definition.hpp"

namespace cordon::mcp {

using json::Object;
using json::Value;

Wording by_name(Offer offer, const std::string& name, std::string_view arguments) {
    Wording wording{info(offer).method, name, R"("name":)" + json::dump(name) + R"(,"arguments":)"};
    wording.members += arguments;
    return wording;
}

bool asks_for_input(const Value& result) {
    return result["resultType"].string() == "input_required";
}

std::int64_t Client::call(Wording wording, Listener listener) {
    if (mirrors() && wording.name) wording.headers.push_back(header_line("Mcp-Name", *wording.name));
    if (listener.takes_forms && !stateless() && !state_.announces_changes) transport_->listen();
    const std::int64_t id = last_id_ + 1;  // The one that `request` is about to take.
    calls_[id].listener = std::move(listener);
    return request(
        wording.method, wording.members, stateless(),
        [this, id](Answer answer) { end_call(id, std::move(answer)); }, std::move(wording.headers));
}

void Client::end_call(std::int64_t id, Answer answer) {
    if (waits_for_answer(id)) {
        calls_.at(id).early = std::move(answer);
    } else if (const auto ended = calls_.extract(id)) {
        ended.mapped().listener.done(std::move(answer));
    }
}

void Client::cancel(std::int64_t id) {
    const auto call = calls_.extract(id);
    if (!pending_.contains(id)) return;
    forget(id);
    // In the stateless revision over HTTP, closing the response has said it.
    if (mirrors() || transport_->congested()) return;
    if (call && !call.mapped().question.is_null())
        send_result(call.mapped().question, Object{{"action", "cancel"}});
    notify("notifications/cancelled", Object{{"requestId", id}});
}

void Client::on_progress(const Value& params) {
    const auto call = calls_.find(params["progressToken"].integer().value_or(0));
    if (call == calls_.end()) return;
    // It may cancel its own call, so it runs from a copy.
    if (const auto progress = call->second.listener.progress) progress(params);
}

bool Client::on_question(const Value& id, const Value& params, std::int64_t stream) {
    // The question takes its call's label, so it must be certain which call that is.
    const auto is_asker = [stream](const auto& call) {
        return call.second.question.is_null() && (stream == 0 || call.first == stream);
    };
    if (stateless() || std::ranges::count_if(calls_, is_asker) != 1) return false;
    OpenCall& call = std::ranges::find_if(calls_, is_asker)->second;
    if (!call.listener.takes_forms) return false;
    call.question = id;
    const Value request = Object{{"method", "elicitation/create"}, {"params", params}};
    std::exchange(call.listener, {})
        .done(Object{{"resultType", "input_required"},
                     {"inputRequests", Object{{std::string(only_question), request}}}});
    return true;
}

bool Client::waits_for_answer(std::int64_t id) const {
    const auto call = calls_.find(id);
    return call != calls_.end() && !call->second.question.is_null();
}

void Client::answer(std::int64_t id, const Value& reply, Listener listener) {
    if (!waits_for_answer(id))
        return listener.done(std::unexpected(Trouble{Fault::error, "its question is no longer open"}));
    OpenCall& call = calls_.at(id);
    const Value question = std::exchange(call.question, {});
    call.listener = std::move(listener);
    // The server has given up waiting, and has said how the call went without the answer.
    if (call.early) return end_call(id, std::move(*call.early));
    send_result(question, reply);
}

void Client::send_result(const Value& id, const Value& result) {
    transport_->send({.body = json::dump(Object{{"jsonrpc", "2.0"}, {"id", id}, {"result", result}})});
}

}  // namespace cordon::mcp
