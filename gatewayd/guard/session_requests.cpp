// What the guard does with each message that session.cpp has let through.
#include "common/sys/mutation.hpp"
#include "gatewayd/guard/hidden/own_tools.hpp"
#include "gatewayd/guard/session.hpp"

namespace cordon::gatewayd {
namespace {

using wire::Kind;

constexpr Ending go_on = Ending::running;

// The one serialization of a JSON object, made here because the bridge's is not believed.
std::optional<std::string> serialize_object(std::string_view text) {
    auto value = json::parse(text, {.levels = 0});
    if (!value || !value->folded().starts_with('{')) return std::nullopt;
    return value->take_folded();
}

}  // namespace

Ending Session::on_frame_call(const wire::Header& header, std::string_view body) {
    if (plan_.protocol != Protocol::frames) return Ending::bad_message;
    if (header.detail != wire::result_index) return call_tool(header, body, Shape::frame);
    const auto result = serialize_object(body);
    if (!result || !plan_.result) return Ending::bad_message;
    output_bytes_ += body.size();
    ++results_not_delivered_;
    return open(header, Addressed{outlets_.result_frame(), {.body = *result + '\n'}},
                result_caller(header.id));
}

Ending Session::on_mcp_call(const wire::Header& header, std::string_view body) {
    return call_tool(header, body, Shape::mcp);
}

Ending Session::call_tool(const wire::Header& header, std::string_view body, Shape shape) {
    const std::size_t split = shape == Shape::mcp ? std::min(body.find('\n'), body.size()) : body.size();
    auto arguments = serialize_object(body.substr(0, split));
    const std::vector<const SinkPlan*> own = plan_.own_tools();
    const std::size_t served = plan_.tools.size();
    const bool is_served =
        header.detail < served || (header.detail == wire::uri_index && shape == Shape::mcp);
    if (!arguments || (!is_served && header.detail >= served + own.size())) return Ending::bad_message;
    output_bytes_ += body.size();
    if (is_served)
        return open(header, tools_.route(header.detail, shape, std::move(*arguments), body.substr(split)));
    auto sink = hidden::own_tool(*own[header.detail - served], shape, guard_, models_);
    return open(header, Addressed{std::move(sink), {.body = std::move(*arguments)}});
}

Ending Session::on_model_call(const wire::Header& header, std::string_view body) {
    const std::size_t split = body.find("\n\n");
    if (split > wire::max_http_head) return Ending::bad_message;
    auto routed = models_.route(body.substr(0, split + 1), body.substr(split + 2));
    return routed ? open(header, std::move(*routed)) : Ending::bad_message;
}

Ending Session::on_http_call(const wire::Header& header, std::string_view body) {
    const std::size_t split = body.find("\n\n");
    if (header.detail >= plan_.http.size() || split > wire::max_http_head) return Ending::bad_message;
    const std::string_view content = body.substr(split + 2);
    output_bytes_ += content.size();
    if (output_bytes_ > plan_.limits.output) return Ending::output_limit;
    return open(header, http_sinks_.route(header.detail, body.substr(0, split + 1), content));
}

Ending Session::on_text(const wire::Header& header, std::string_view body) {
    const bool collects = plan_.protocol == Protocol::text && !plan_.stream_result;
    if (!collects || std::exchange(result_begun_, true)) return Ending::bad_message;
    if (plan_.result) {
        return open(header, Addressed{outlets_.result_text(), {.body = std::string(body)}},
                    result_caller(header.id));
    }
    // Without a result sink, only output that the agent did write is a denial.
    if (body.empty()) {
        send(header.id, {Kind::reply});
        return go_on;
    }
    guard_.deny({Reason::sink_ceiling, "no [result] is configured"});
    return Ending::result_denied;
}

Ending Session::on_outflow(const wire::Header& header, std::string_view /*body*/) {
    if (std::exchange(result_begun_, true)) return Ending::bad_message;
    if (header.detail == std::to_underlying(wire::Outflow::result) && plan_.stream_result) {
        return open(header, Addressed{outlets_.result_stream()}, result_caller(header.id));
    }
    if (header.detail == std::to_underlying(wire::Outflow::terminal) && screen_)
        return open(header, Addressed{screen_->sink()}, result_caller(header.id));
    return Ending::bad_message;
}

Ending Session::on_piece(const wire::Header& header, std::string_view body) {
    const auto found = open_.find(header.id);
    const auto call = found != open_.end() ? found->second.call.lock() : nullptr;
    if (plan_.stream_result) output_bytes_ += body.size();
    if (output_bytes_ > plan_.limits.output) return Ending::output_limit;
    return call && call->take(body) ? go_on : Ending::bad_message;
}

// A result that is lost ends the run. An agent that speaks frames hears of a denial and can go on, but
// its run is then no success.
Caller Session::result_caller(std::uint32_t id) {
    return [this, id](const Message& message) {
        if (phase_ == Phase::closed) return;
        if (plan_.protocol == Protocol::frames && !message.refused) --results_not_delivered_;
        if (message.refused == Reason::upstream_error) return end_(Ending::output_failed);
        if (message.refused && message.refused != Reason::audit_failed && screen_)
            return end_(Ending::terminal_denied);
        if (message.refused && plan_.protocol != Protocol::frames) {
            return end_(message.refused == Reason::audit_failed ? Ending::audit_failed
                                                                : Ending::result_denied);
        }
        forward(id, message);
    };
}

Ending Session::on_stderr(const wire::Header& header, std::string_view body) {
    if (is_open(Kind::stderr_piece)) return Ending::bad_message;
    stderr_bytes_ += body.size();
    if (!plan_.stderr_sink || stderr_shut_ || body.empty()) {
        send(header.id, {Kind::reply});
        return go_on;
    }
    // Each piece costs audit rows. The bridge may not send the next before the reply, so delaying the reply
    // bounds the rows of an agent that writes a byte at a time.
    constexpr std::size_t prompt_pieces = 16;
    constexpr std::size_t full_piece = 64 << 10;
    const bool prompt = ++stderr_pieces_ <= prompt_pieces || body.size() >= full_piece;
    stderr_id_ = header.id;
    const Caller done = [this, prompt](const Message& message) {
        // Labels only grow, so one row stands for all that follows.
        stderr_shut_ = message.refused == Reason::sink_ceiling;
        stderr_pause_.start(Millis(prompt ? 0 : 20));
    };
    return open(header, Addressed{outlets_.stderr_text(), {.body = std::string(body)}}, done);
}

// A definition that the operator has not pinned is a stranger's text.
Ending Session::on_catalog(const wire::Header& header, std::string_view /*body*/) {
    if (header.detail == std::to_underlying(wire::CatalogPart::instructions))
        return show_instructions(header.id);
    const bool of_prompts = header.detail == std::to_underlying(wire::CatalogPart::prompts);
    if (!of_prompts && header.detail != std::to_underlying(wire::CatalogPart::tools))
        return Ending::bad_message;
    for (const Tool& tool : plan_.tools) {
        if (tool.offer != (of_prompts ? mcp::Offer::prompt : mcp::Offer::tool)) continue;
        if (!tool.definition.empty() || tool.sink.trusted || MUTATED(trust)) continue;
        if (!guard_.labels.distrust(tool.sink.alias, "its unpinned definition")) return Ending::audit_failed;
    }
    send(header.id, {.kind = Kind::reply, .body = of_prompts ? prompts_ : listing_});
    return go_on;
}

Ending Session::show_instructions(std::uint32_t id) {
    for (const Tool& tool : plan_.tools) {
        if (tools_.instructions(tool.server).status != "unpinned" || tool.sink.trusted) continue;
        if (!guard_.labels.distrust(tool.sink.alias, "its server's unpinned instructions"))
            return Ending::audit_failed;
    }
    send(id, {.kind = Kind::reply, .body = json::dump(tools_.instructions_for_agent())});
    return go_on;
}

Ending Session::on_refusal(const wire::Header& header, std::string_view /*body*/) {
    if (header.detail >= wire::refusal_words.size()) return Ending::bad_message;
    guard_.note_refusal(wire::refusal_words.at(header.detail));
    return go_on;
}

// The call may have ended while this was on its way, and so may the one that `on_hold` names.
Ending Session::on_cancel(const wire::Header& header, std::string_view /*body*/) {
    const auto found = open_.find(header.id);
    if (found == open_.end() || MUTATED(hang_up)) return go_on;
    if (const auto call = found->second.call.lock()) call->abort(Reason::cancelled);
    return go_on;
}

Ending Session::on_hold(const wire::Header& header, std::string_view /*body*/) {
    const auto found = open_.find(header.id);
    if (found == open_.end()) return go_on;
    found->second.agent_behind = header.detail != 0;
    if (const auto call = found->second.call.lock()) call->hold(congested_ || found->second.agent_behind);
    return go_on;
}

}  // namespace cordon::gatewayd
