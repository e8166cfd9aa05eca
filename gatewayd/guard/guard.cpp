#include "gatewayd/guard/guard.hpp"

#include "common/sys/mutation.hpp"

namespace cordon::gatewayd {

Guard::Guard(const Plan& run_plan, const Policy& run_policy, audit::Log& run_log)
    : plan(run_plan), policy(run_policy), log(run_log), allow_list(run_plan), labels(run_plan, run_log) {}

bool Guard::begin() {
    for (const Parameter& parameter : plan.parameters) {
        const std::string digest =
            MUTATED(parameter_digest) ? parameter.value : audit::KeyedDigest().add(parameter.value).hex();
        if (!log.append({.kind = audit::Kind::parameter, .digest = digest, .detail = parameter.name}))
            return false;
    }
    return std::ranges::all_of(plan.untrusted_sources, [this](const std::string& source) {
        return labels.distrust(source, "from the start");
    });
}

std::shared_ptr<Call> Guard::open(std::unique_ptr<Sink> sink, Request request, Caller caller) {
    return calls_.emplace_back(
        std::make_shared<Call>(*this, std::move(sink), std::move(request), std::move(caller)));
}

void Guard::deny(const Refusal& why) {
    const std::string held = plan.names(labels.held());
    const audit::Row row{.kind = audit::Kind::denial,
                         .call = next_number(),
                         .decision = audit::Decision::deny,
                         .reason = info(why.reason).word,
                         .labels = held,
                         .detail = why.note};
    std::ignore = log.append(row);
    panel.note_denial(row);
    log.count(audit::Counted::denied);
}

void Guard::note_refusal(std::string_view word) {
    const audit::Row row{.kind = audit::Kind::refusal, .decision = audit::Decision::deny, .reason = word};
    std::ignore = log.append(row);
    panel.note_denial(row);
    log.count(audit::Counted::denied);
}

bool Guard::hear_from(const SinkPlan& sink) {
    if (labels.raise(sink.label)) reconsider_waiting();
    return !sink.callable || sink.trusted || MUTATED(trust) || labels.distrust(sink.alias, "its response");
}

bool Guard::learn(LabelSet added, const std::set<std::string>& untrusted_sinks) {
    if (labels.raise(added)) reconsider_waiting();
    return std::ranges::all_of(untrusted_sinks, [this](const std::string& source) {
        return labels.distrust(source, "its revealed text");
    });
}

// What passes only by `asked_ceiling` must then wait for a person: see Call::needs_release.
std::optional<Refusal> Guard::check_ceiling(const SinkPlan& sink, LabelSet held) const {
    if (!admits(sink.ceiling, held) && !admits(sink.asked_ceiling, held) && !MUTATED(sink_ceiling))
        return Refusal{Reason::sink_ceiling, sink.asked_ceiling != 0 ? "baseline" : ""};
    // With the sink's own label, or the call would be made and its response could not be kept.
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

void Guard::reconsider_waiting() const {
    if (MUTATED(approval_recheck)) return;
    for (const auto& call : waiting()) call->reconsider();
}

// The approver sees the arguments, and so is a sink with a ceiling.
std::optional<Refusal> Guard::check_approver(const Request& request) const {
    if (!plan.approvals) return Refusal{Reason::approval_denied, "No [approvals] is configured."};
    if (admits(plan.approvals->ceiling, labels.held() | request.labels) || MUTATED(approver_ceiling))
        return std::nullopt;
    return Refusal{Reason::sink_ceiling, "The approver may not see it."};
}

std::vector<std::shared_ptr<Call>> Guard::waiting() const {
    std::vector<std::shared_ptr<Call>> found;
    for (const auto& call : calls_) {
        if (call->state() == CallState::waiting) found.push_back(call);
    }
    return found;
}

void Guard::count_waiting() {
    const auto calls = waiting();
    if (calls.size() == waiting_count_) return;
    const Millis time = now();
    if (waiting_count_ > 0) waited_ += time - counted_at_;
    waiting_count_ = calls.size();
    counted_at_ = time;
    // An open wait is granted ahead, and what it has not used is taken back when it ends.
    log.publish_approval_time(waited_ + (calls.empty() ? Millis(0) : plan.approvals->timeout));
    if (on_waiting) on_waiting(calls.size());
}

void Guard::forget(const Call& ended) {
    const auto found = std::ranges::find(calls_, &ended, &std::shared_ptr<Call>::get);
    // Its own methods, and its sink's, are still on the stack.
    defer([kept = std::move(*found)] {});
    calls_.erase(found);
    count_waiting();
    wake_revisions();
}

std::optional<std::string_view> Guard::revise(const json::Value& request, std::function<void()> drained) {
    auto refused = allow_list.update(request);
    const std::string detail =
        "revision " + std::to_string(allow_list.revision()) + " allows [" + allow_list.allowed() + "]";
    const bool written = log.append({.kind = audit::Kind::revision,
                                     .decision = refused ? audit::Decision::deny : audit::Decision::allow,
                                     .reason = refused.value_or(""),
                                     .detail = detail});
    // A grant that left no trace must not stand.
    if (!written && !refused) {
        allow_list.close();
        refused = info(Reason::audit_failed).word;
    }
    reconsider_waiting();

    // A write to the operator's own stdout is outside the allow list, and may be waiting for that operator.
    Drain& drain = drains_.emplace_back(Drain{.done = std::move(drained)});
    for (const auto& call : calls_) {
        if (call->is_out() && call->sink().plan().callable) drain.calls.emplace_back(call);
    }
    wake_revisions();
    return refused;
}

void Guard::wake_revisions() {
    const auto is_out = [](const std::weak_ptr<Call>& weak) {
        const auto call = weak.lock();
        return call && call->is_out();
    };
    while (!drains_.empty() && std::ranges::none_of(drains_.front().calls, is_out)) {
        const auto done = std::move(drains_.front().done);
        drains_.pop_front();
        done();
    }
}

void Guard::set_paused(bool paused) {
    paused_ = paused;
    if (paused) return;
    // A copy, since a call that goes on may end.
    for (const auto& call : std::vector(calls_.begin(), calls_.end())) call->resume();
}

void Guard::close(Ending why) {
    while (!calls_.empty()) calls_.front()->abort(Reason::interrupted);
    const std::string held = plan.names(labels.held());
    log.close({.kind = audit::Kind::end, .reason = info(why).word, .labels = held});
}

}  // namespace cordon::gatewayd
