#include "gatewayd/guard/sinks/server_call.hpp"

#include <utility>

#include "common/protocol/mcp.hpp"

namespace cordon::gatewayd {
namespace {

using json::Object;
using json::Value;

// Further progress is dropped, so that it needs no flow control.
constexpr std::size_t max_progress_bytes = 1 << 20;

}  // namespace

std::string_view ServerCall::identity() const {
    const Server& server = parts_.plan.servers.at(planned().server);
    return server.endpoint ? server.endpoint->url : server.name;
}

// Some servers must be asked before every call, so a listing holds only for the turn in which it ends.
void ServerCall::prepare(const std::function<void()>& done) {
    parts_.client.when_settled([just_listed = just_listed_, done] {
        *just_listed = true;
        done();
        *just_listed = false;
    });
}

std::optional<Refusal> ServerCall::closed() const {
    Refusal shut{Reason::tool_closed, std::string(parts_.catalog.closed(parts_.index))};
    if (parts_.catalog.closed_for_good(parts_.index)) return shut;
    if (!ready()) return std::nullopt;
    // A listing that failed, as when a key is refused, says nothing about a definition.
    if (!parts_.client.greeted() || shut.note == "unlisted")
        return Refusal{Reason::upstream_error, parts_.client.trouble()};
    if (!shut.note.empty()) return shut;
    if (is_answer() && parts_.forms.find(parts_.terms.form) == nullptr)
        return Refusal{Reason::upstream_error, "The question is no longer open."};
    return std::nullopt;
}

std::optional<Refusal> ServerCall::check(const Request& request) const {
    return check_arguments(own_arguments(request));
}

void ServerCall::dispatch(Ticket ticket) {
    // A hidden response comes whole, with nothing before it.
    const bool in_clear = ticket.hider() == nullptr;
    may_ask_ = in_clear && parts_.terms.forms && parts_.plan.servers.at(planned().server).elicitation;
    // `stop` cancels the request, so nothing can come once this sink is gone.
    mcp::Listener listener{.done = [this, ticket](mcp::Answer answer) { forward(ticket, std::move(answer)); },
                           .takes_forms = may_ask_};
    if (in_clear && parts_.terms.progress)
        listener.progress = [this, ticket](const Value& params) { forward_progress(ticket, params); };

    mcp::Wording wording = word(own_arguments(ticket.request()));
    if (is_answer()) {
        const Form form = parts_.forms.take(parts_.terms.form).value();
        const Value answers = json::parse(ticket.request().body, {.depth = 2 * json::max_depth, .levels = 2})
                                  .value()
                                  .take(answers_key);
        if (form.waiting_call != 0) {
            upstream_id_ = form.waiting_call;
            return parts_.client.answer(upstream_id_, answers[mcp::only_question], std::move(listener));
        }
        if (!form.fields.empty()) wording.members += R"(,"inputResponses":)" + json::dump(answers);
        if (!form.state.is_null()) wording.members += R"(,"requestState":)" + json::dump(form.state);
    }
    upstream_id_ = parts_.client.call(std::move(wording), std::move(listener));
}

Outcome ServerCall::stop(std::optional<Reason> why) {
    // A call that has put its question to the agent stays open at an older server.
    if (why || !parts_.client.waits_for_answer(upstream_id_)) parts_.client.cancel(upstream_id_);
    return {.detail = trouble_};
}

Response ServerCall::refusal(const Refusal& why, bool /*in_stream*/) const {
    // The agent may be all that the operator is watching.
    const std::string& cause = trouble_.empty() ? why.note : trouble_;
    if (cause.contains("cordon login"))
        return {.body = word_refusal({why.reason, "Tell the user: " + cause + '.'})};
    return {.body = word_refusal(why)};
}

std::string ServerCall::word_refusal(const Refusal& why) const {
    return parts_.shape == Shape::frame ? refusal_reply(Shape::frame, why) : rpc_refusal(why);
}

std::string ServerCall::pass_error(const Ticket& /*ticket*/, const Value& error) const {
    if (parts_.shape == Shape::frame) return error_reply(Shape::frame, error);
    return rpc_error(error["code"].integer().value_or(mcp::internal_error), error["message"].string(),
                     error["data"]);
}

void ServerCall::forward(const Ticket& ticket, mcp::Answer answer) {
    if (!answer) {
        const mcp::Trouble& trouble = answer.error();
        trouble_ = trouble.detail;
        // An error's text is a response like any other, and passes the same checks.
        if (!trouble.error.is_null())
            return finish(ticket, pass_error(ticket, trouble.error), Reason::upstream_error);
        return ticket.fail(trouble.fault == mcp::Fault::too_large ? Reason::response_too_large
                                                                  : Reason::upstream_error);
    }
    if (mcp::asks_for_input(*answer)) return forward_questions(ticket, *answer);
    auto reply = pass_result(ticket, std::move(*answer));
    return reply ? finish(ticket, std::move(*reply)) : ticket.fail(reply.error());
}

// Progress can say anything, so it is a part of the response and passes its checks.
void ServerCall::forward_progress(const Ticket& ticket, const Value& params) {
    if (!params["progress"].is_number()) return;
    Value shown = Object{{"progress", params["progress"]}};
    if (params["total"].is_number()) shown.set("total", params["total"]);
    if (params["message"].is_string()) shown.set("message", params["message"]);
    const std::string text = json::dump(shown);
    if (progress_bytes_ + text.size() > max_progress_bytes) return;
    if (progress_bytes_ == 0 && !ticket.open({})) return;
    progress_bytes_ += text.size();
    std::ignore = ticket.pass(text);
}

// The question ends this call as its response. The answer will be a call of its own.
void ServerCall::forward_questions(const Ticket& ticket, const Value& result) {
    Form form{.sink = parts_.index,
              .arguments = Request{.body = std::string(own_arguments(ticket.request()))}.digest(),
              .state = result["requestState"],
              .client = &parts_.client,
              .waiting_call = parts_.client.waits_for_answer(upstream_id_) ? upstream_id_ : 0};
    const std::optional<Value> questions = read_questions(result["inputRequests"], form);
    // Without a question, the server only wants to be called again with its state.
    const bool can_go_on =
        form.fields.empty() ? parts_.shape == Shape::mcp && ticket.hider() == nullptr : may_ask_;
    if (!questions || !can_go_on) {
        trouble_ = questions ? "it asks for input, which this call cannot give"
                             : "it asks for input that is no form, or is larger than 256 KiB";
        return ticket.fail(Reason::upstream_error);
    }
    trouble_ = "asks a question";
    Value reply = Object{{"resultType", "input_required"}};
    if (!form.fields.empty()) reply.set("inputRequests", *questions);
    reply.set("requestState", parts_.forms.keep(std::move(form)));
    finish(ticket, json::dump(reply));
}

void ServerCall::finish(const Ticket& ticket, std::string reply, std::optional<Reason> failure) const {
    if (progress_bytes_ > 0) return ticket.close(reply, failure);
    ticket.answer({.body = std::move(reply)}, failure);
}

}  // namespace cordon::gatewayd
