// Controls that a call meets, each in a function of its own. call.cpp, approvals.cpp and response.cpp put
// them in order, and have the rest. A test build can switch off most of these, to show what they prevent.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/sys/mutation.hpp"
#include "gatewayd/guard/call.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

// A call that passes only by `asked_ceiling` must then wait for a person: see Call::needs_release.
std::optional<Refusal> Guard::check_ceiling(const SinkPlan& sink, LabelSet held) const {
    if (!admits(sink.ceiling, held) && !admits(sink.asked_ceiling, held) && !MUTATED(sink_ceiling))
        return Refusal{Reason::sink_ceiling, sink.asked_ceiling != 0 ? "baseline" : ""};
    // The sink's own label counts here. Otherwise the call would be made, and its response could not be kept.
    if (!transcript.admits(held | sink.label)) return Refusal{Reason::sink_ceiling, "transcript"};
    return std::nullopt;
}

std::expected<Totals, std::string> Guard::totals_with(const SinkPlan& sink, const Request& request) {
    auto totals = add_amounts(history(sink).totals, sink.sums, request.body);
    if (!totals && MUTATED(bad_amount)) return history(sink).totals;
    return totals;
}

// Counted now and never taken back: a call in flight, or one that failed, may have taken effect.
void Guard::count_dispatch(const SinkPlan& sink, const Totals& totals) {
    ++history(sink).calls;
    if (!MUTATED(totals)) history(sink).totals = totals;
}

std::optional<std::string> Call::why_to_ask(Verdict verdict) const {
    if (needs_release()) {
        const LabelSet excess = (guard_.labels.held() | request_.labels) & ~plan_.ceiling;
        return fmt::format("above the ceiling: the run holds {}, which {} may not be sent{}",
                           guard_.plan.names(excess), plan_.alias,
                           verdict == Verdict::ask ? "; and rule " + rule_ : "");
    }
    if (approved_ || MUTATED(approval)) return std::nullopt;
    if (request_.hidden.misplaced) return std::string(hidden::misplaced_words);
    if (verdict == Verdict::ask && !sink_->postpone_approval()) return "rule " + rule_;
    if (plan_.approval == Approval::always) return "approval = \"always\"";
    if (plan_.approval == Approval::if_untrusted && guard_.labels.untrusted())
        return fmt::format("the run is untrusted, by {}", fmt::join(guard_.labels.untrusted_by(), ", "));
    return std::nullopt;
}

// The approver sees the arguments, and so is a sink with a ceiling.
std::optional<Refusal> Guard::check_approver(const Request& request) const {
    if (!plan.approvals) return Refusal{Reason::approval_denied, "No [approvals] is configured."};
    if (admits(plan.approvals->ceiling, labels.held() | request.labels) || MUTATED(approver_ceiling))
        return std::nullopt;
    return Refusal{Reason::sink_ceiling, "The approver may not see it."};
}

std::optional<Refusal> Guard::check_room_to_wait() const {
    if (waiting().size() < max_waiting || MUTATED(waiting_cap)) return std::nullopt;
    return Refusal{Reason::approval_denied, "too many calls wait"};
}

// Silence denies, so a wait ends before the run does.
Millis Guard::approval_timeout() const {
    return MUTATED(approval_timeout) ? plan.limits.duration : plan.approvals->timeout;
}

void Guard::reconsider_waiting() const {
    if (MUTATED(approval_recheck)) return;
    for (const auto& call : waiting()) call->reconsider();
}

// Labels, totals and the allow list may have changed during the wait, so every check runs again.
void Call::judge_after_approval() {
    if (MUTATED(approval_recheck)) return dispatch();
    start();
}

bool Guard::inherit_from(const SinkPlan& sink) {
    if (labels.raise(sink.label)) reconsider_waiting();
    return !sink.callable || sink.trusted || MUTATED(trust) || labels.distrust(sink.alias, "its response");
}

// A response in the clear may repeat the hidden values of its request. That of `reveal` always does.
bool Call::inherit_from_request() {
    if (!plan_.callable || MUTATED(reveal)) return true;
    return guard_.inherit(request_.labels, request_.hidden.untrusted_sinks);
}

// A parameter may be payload, such as a customer's address, so its row holds only a keyed digest.
bool Guard::record_parameter(const Parameter& parameter) {
    const std::string digest =
        MUTATED(parameter_digest) ? parameter.value : audit::KeyedDigest().add(parameter.value).hex();
    return log.append({.kind = audit::Kind::parameter, .digest = digest, .detail = parameter.name});
}

}  // namespace cordon::gatewayd
