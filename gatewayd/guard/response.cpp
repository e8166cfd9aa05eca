// A response's way back to the agent. The run gains the sink's label and trust, the response ceiling and the
// policy are checked, and the outcome gets its row in the audit. Only then is the response released. A
// stream leaves in pieces once it has a `stream` row, and its outcome's row comes last.
#include "gatewayd/guard/call.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {
namespace {

audit::Decision decision_for(std::optional<Reason> why) {
    if (!why) return audit::Decision::allow;
    return info(*why).failure ? audit::Decision::error : audit::Decision::deny;
}

audit::Counted counted_as(std::optional<Reason> why) {
    if (!why) return audit::Counted::allowed;
    return info(*why).failure ? audit::Counted::failed : audit::Counted::denied;
}

}  // namespace

// Adds to the run what the response tells the agent. False if the audit cannot show that.
bool Call::inherit_from_response() {
    if (request_.hidden.answers_guard) return true;
    if (hider_) return guard_.inherit(hider_->shown_labels(), {});
    return guard_.inherit_from(plan_) && inherit_from_request();
}

// Whether a response of this size, so far, may reach the agent. If not, the call has ended.
// The label comes first: a withheld response has still been fetched on the agent's behalf.
bool Call::admit_response(std::size_t size) {
    if (!is_out()) return false;
    if (!inherit_from_response()) {
        fail(Reason::audit_failed);
    } else if (plan_.callable && !admits(guard_.plan.response_ceiling, guard_.labels.held())) {
        fail(Reason::response_ceiling);
    } else if (plan_.callable) {
        Ruling ruling = guard_.policy.on_response(question_, guard_.labels.held(), size);
        rule_ = std::move(ruling.rule);
        const bool allowed =
            ruling.verdict == Verdict::allow || (ruling.verdict == Verdict::ask && approved_);
        if (!allowed) fail(Reason::policy);
    }
    return is_out();
}

void Call::answer(const Response& response, std::optional<Reason> failure) {
    if (state_ != CallState::dispatched) return;
    if (const auto fault = hider_ ? hider_->fault(response) : std::nullopt) return fail(*fault);
    digest(response.headers);
    digest(response.body);
    if (!admit_response(response.body.size()) || !transcribe(response)) return;
    if (!settle(failure)) return refuse({Reason::audit_failed}, false);
    caller_({wire::Kind::reply, response.status, response.headers, response.body, failure});
}

bool Call::open_stream(const Response& head) {
    if (hider_) fail(Reason::response_ceiling);  // A stream cannot be hidden, so it is withheld.
    if (state_ != CallState::dispatched || !admit_response(0) || !transcribe(head)) return false;
    if (!record({.kind = audit::Kind::stream, .decision = audit::Decision::allow}))
        fail(Reason::audit_failed);
    if (!enter(CallEvent::open_stream)) return false;
    caller_({wire::Kind::stream_head, head.status, head.headers});
    return true;
}

bool Call::pass(std::string_view chunk) {
    if (state_ != CallState::streaming || !admit_response(bytes_ + chunk.size())) return false;
    // What the operator types is not a part of what left.
    if (plan_.callable && !transcribe("response", chunk)) return false;
    if (plan_.callable) digest_chunk(chunk);
    if (!chunk.empty()) caller_({.kind = wire::Kind::chunk, .body = chunk});
    return is_out();
}

void Call::close_stream(std::string_view last, std::optional<Reason> failure) {
    if (state_ != CallState::streaming || !admit_response(bytes_ + last.size())) return;
    if (!transcribe("response", last)) return;
    digest_chunk(last);
    if (!settle(failure)) return refuse({Reason::audit_failed}, true);
    if (!last.empty()) caller_({.kind = wire::Kind::chunk, .body = last});
    // A stream that ends in its source's own error is whole, and clients drop the last event of a cut one.
    caller_({.kind = wire::Kind::stream_end, .detail = 1, .refused = failure});
}

void Call::delivered(std::string_view receipt) {
    if (!is_out()) return;
    std::ignore = settle(std::nullopt);  // It has left, whether or not its second row can be written.
    caller_({.kind = wire::Kind::reply, .body = receipt});
}

void Call::fail(Reason why) {
    if (!is_out()) return;
    const bool in_stream = state_ == CallState::streaming;
    std::ignore = settle(why);
    refuse({why}, in_stream);
}

void Call::digest(std::string_view bytes) {
    if (!digest_) digest_.emplace();
    digest_->add(bytes);
    bytes_ += bytes.size();
}

void Call::digest_chunk(std::string_view chunk) {
    if (sink_->digests(bytes_ + chunk.size())) return digest(chunk);
    digest_.reset();
    bytes_ += chunk.size();
}

// Ends a dispatched call. True if its outcome is in the audit.
bool Call::settle(std::optional<Reason> why) {
    if (!enter(CallEvent::settle)) return false;
    clock_.stop();
    const Outcome outcome = sink_->stop(why);
    // That a call failed, or had not answered yet, can depend on the sink's data.
    const bool inherited = inherit_from_response();
    const std::string digested = digest_ ? digest_->hex() : "";
    const bool has_size = digest_ || bytes_ > 0;
    const auto latency = std::chrono::steady_clock::now() - dispatched_at_;
    const bool recorded = record({.kind = audit::Kind::outcome,
                                  .decision = decision_for(why),
                                  .reason = why ? info(*why).word : "",
                                  .bytes = has_size ? std::optional<std::int64_t>(bytes_) : std::nullopt,
                                  .digest = digested,
                                  .latency_us = latency / std::chrono::microseconds(1),
                                  .tokens_in = outcome.tokens_in,
                                  .tokens_out = outcome.tokens_out,
                                  .detail = outcome.detail});
    if (!recorded && !why) why = Reason::audit_failed;
    const bool is_unanswered = why == Reason::cancelled || why == Reason::interrupted;
    if (plan_.counted() && !is_unanswered) guard_.log.count(counted_as(why));
    if (why == Reason::cancelled || why == Reason::upstream_timeout) ++guard_.abandoned;
    guard_.forget(*this);
    return inherited && recorded;
}

// Only fixed words go to the agent from here.
void Call::refuse(const Refusal& why, bool in_stream) {
    const Response words = sink_->refusal(why, in_stream);
    if (!in_stream) return caller_({wire::Kind::reply, words.status, words.headers, words.body, why.reason});
    if (!words.body.empty()) caller_({.kind = wire::Kind::chunk, .body = words.body});
    caller_({.kind = wire::Kind::stream_end, .refused = why.reason});
}

}  // namespace cordon::gatewayd
