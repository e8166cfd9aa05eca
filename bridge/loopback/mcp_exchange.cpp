#include "bridge/loopback/mcp_exchange.hpp"

#include <charconv>
#include <utility>

#include "common/protocol/mcp.hpp"

namespace cordon::bridge {
namespace {

using json::Object;
using json::Value;

constexpr int max_rounds = 32;
// Each open question keeps a turn, and its answer needs another.
constexpr std::size_t max_questions = wire::max_connections / 2;
constexpr std::size_t full_page = 1 << 20;

Value read(std::string_view message, int levels) {
    return json::parse(message, {.depth = 2 * json::max_depth, .levels = levels}).value_or(Value());
}

// The guard tells its messages apart by their first member.
bool begins_with(std::string_view message, std::string_view member) {
    return message.starts_with("{\"" + std::string(member) + "\":");
}

}  // namespace

bool McpMemory::take_answer(std::string_view id, Value answer) {
    const auto found = questions.find(id);
    if (found == questions.end()) return false;
    questions.extract(found).mapped()(std::move(answer));
    return true;
}

McpExchange::McpExchange(Gateway& gateway, McpMemory& memory, McpAnswer asked, Writer writer)
    : gateway_(gateway), memory_(memory), asked_(std::move(asked)), writer_(std::move(writer)) {}

void McpExchange::start() {
    if (asked_.part)
        return send(wire::Kind::catalog, std::to_underlying(*asked_.part), {}, &McpExchange::hear_part);
    return asked_.sink ? call() : begin_gathering();
}

void McpExchange::cancel() {
    ended_ = true;
    gateway_.cancel(call_);
    memory_.questions.erase(question_id_);
}

void McpExchange::send(wire::Kind kind, std::uint16_t detail, std::string_view body, Hearer hear) {
    if (body.size() > gateway_.terms().frame) {
        gateway_.audit(wire::Refusal::too_large);
        return finish(mcp_error(asked_.id, mcp::invalid_params, "The request is too large"));
    }
    call_ = gateway_.request(
        kind, detail, body, [self = shared_from_this(), hear](const wire::Header&, std::string_view message) {
            // The head and the end of a stream are empty.
            if (!message.empty() && !self->ended_) (*self.*hear)(message);
        });
}

void McpExchange::hear_part(std::string_view part) {
    if (asked_.modern || asked_.part != wire::CatalogPart::tools) return finish(asked_.body, part, "}}");
    finish(asked_.body, memory_.wrapping.listing(part), "}}");
}

void McpExchange::call() {
    const std::uint16_t sink = asked_.sink.value_or(0);
    if (asked_.terms.is_null()) {
        // No form can follow, so the arguments need not be kept while the call waits.
        send(wire::Kind::mcp_call, sink, std::exchange(asked_.arguments, {}), &McpExchange::hear_call);
    } else {
        send(wire::Kind::mcp_call, sink, asked_.arguments + '\n' + json::dump(asked_.terms),
             &McpExchange::hear_call);
    }
}

void McpExchange::hear_call(std::string_view message) {
    if (begins_with(message, "progress")) return write_progress(message);
    if (begins_with(message, "error")) return write_error(message);
    if (!begins_with(message, "resultType")) {
        const auto wrapped = asked_.modern ? std::nullopt : memory_.wrapping.result(asked_.name, message);
        return finish(mcp_opening(asked_), (wrapped ? std::string_view(*wrapped) : message).substr(1), "}");
    }
    if (asked_.modern) return finish(mcp_opening(asked_, false), message.substr(1), "}");
    if (++rounds_ > max_rounds || memory_.questions.size() >= max_questions)
        return finish(mcp_error(asked_.id, mcp::internal_error, "The server asks too many questions"));
    Value asking = read(message, 3);
    questions_ = asking["inputRequests"].object();
    asked_.terms.set("state", asking.take("requestState"));
    asked_.terms.set("answers", Object{});
    ask_next_question();
}

void McpExchange::write_progress(std::string_view message) {
    Value params = read(message, 1);
    params.set("progressToken", asked_.progress_token);
    tell(Object{{"jsonrpc", "2.0"}, {"method", "notifications/progress"}, {"params", std::move(params)}});
}

void McpExchange::write_error(std::string_view message) {
    Value error = read(message, 2).take("error");
    if (asked_.modern && error["code"].integer() == mcp::resource_not_found)
        error.set("code", int{mcp::invalid_params});
    if (asked_.sink == wire::uri_index && error["data"].is_null())
        error.set("data", Object{{"uri", asked_.name}});
    finish(json::dump(Object{{"jsonrpc", "2.0"}, {"id", asked_.id}, {"error", std::move(error)}}));
}

// An older client gets each question as a request on the call's stream. The bridge then repeats the call with
// the answers, as a newer client would.
void McpExchange::ask_next_question() {
    if (questions_.empty()) return call();
    auto [key, request] = std::move(questions_.front());
    questions_.erase(questions_.begin());
    question_id_ = "question-" + std::to_string(++memory_.last_question);
    memory_.questions[question_id_] = [self = shared_from_this(), key](Value answer) {
        self->asked_.terms.find("answers")->set(key, std::move(answer));
        self->ask_next_question();
    };
    request.set("jsonrpc", "2.0");
    request.set("id", question_id_);
    tell(request);
}

// A cursor is a sink's index, and then perhaps a colon and that server's own cursor.
void McpExchange::begin_gathering() {
    const std::string_view cursor = asked_.cursor;
    const auto [end, error] = std::from_chars(cursor.begin(), cursor.end(), sink_);
    const std::string_view rest(end, cursor.end());
    const std::vector<mcp::Offer>& offers = gateway_.terms().offers;
    const bool fits = error == std::errc() && sink_ < offers.size() && offers[sink_] == mcp::Offer::resource;
    if (!cursor.empty() && (!fits || (!rest.empty() && !rest.starts_with(':'))))
        return finish(mcp_error(asked_.id, mcp::invalid_params, "Unknown cursor"));
    gather(rest);
}

void McpExchange::gather(std::string_view cursor) {
    const std::vector<mcp::Offer>& offers = gateway_.terms().offers;
    while (sink_ < offers.size() && offers[sink_] != mcp::Offer::resource) ++sink_;
    if (sink_ == offers.size()) return end_gathering("");
    if (items_.size() > full_page) return end_gathering(std::to_string(sink_));
    Value arguments = Object{{"list", asked_.gathers}};
    if (!cursor.empty()) arguments.set("cursor", cursor.substr(1));
    send(wire::Kind::mcp_call, static_cast<std::uint16_t>(sink_), json::dump(arguments),
         &McpExchange::hear_page);
}

// A sink that is closed to the run has nothing that it could read, and must not hide the others' lists.
void McpExchange::hear_page(std::string_view message) {
    const Value page = read(message, 1);
    if (const std::string_view items = page[asked_.gathers].folded(); items.empty()) {
        failure_ = message;
    } else {
        listed_ = true;
        if (items.size() > 2) items_.append(items_.empty() ? "" : ",").append(items, 1, items.size() - 2);
    }
    if (const Value& next = page["nextCursor"]; next.is_string())
        return end_gathering(std::to_string(sink_) + ':' + std::string(next.string()));
    ++sink_;
    gather("");
}

void McpExchange::end_gathering(std::string_view cursor) {
    const bool began_at_a_sink = asked_.cursor.empty() || asked_.cursor.contains(':');
    if (!listed_ && began_at_a_sink && !failure_.empty()) return write_error(failure_);
    const std::string next = cursor.empty() ? "" : R"(,"nextCursor":)" + json::dump(cursor);
    finish(mcp_opening(asked_) + json::dump(asked_.gathers) + ":[", items_, ']' + next + "}}");
}

void McpExchange::tell(const Value& message) {
    streaming_ = true;
    writer_.event("data: " + json::dump(message) + "\n\n", false);
}

void McpExchange::finish(std::string_view before, std::string_view body, std::string_view after) {
    ended_ = true;
    std::string().swap(asked_.arguments);  // An idle connection keeps its last exchange.
    asked_.terms = {};
    if (!streaming_) return writer_.whole(asked_.headers, before, body, after);
    writer_.event(std::string("data: ").append(before).append(body).append(after).append("\n\n"), true);
}

}  // namespace cordon::bridge
