#include "gatewayd/guard/guard.hpp"

#include <algorithm>

namespace cordon::gatewayd {

Guard::Guard(const Plan& run_plan, const Policy& run_policy, audit::Log& run_log)
    : plan(run_plan), policy(run_policy), log(run_log), allow_list(run_plan), labels(run_plan, run_log) {}

bool Guard::begin() {
    for (const Parameter& parameter : plan.parameters) {
        if (!record_parameter(parameter)) return false;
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

bool Guard::inherit(LabelSet added, const std::set<std::string>& untrusted_sinks) {
    if (labels.raise(added)) reconsider_waiting();
    return std::ranges::all_of(untrusted_sinks, [this](const std::string& source) {
        return labels.distrust(source, "its revealed text");
    });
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
    // The supervisors move the run's deadline by the time spent waiting for people. While a call waits they
    // are told of a whole timeout more, and the unused part is taken back when the wait ends.
    log.publish_approval_time(waited_ + (calls.empty() ? Millis(0) : plan.approvals->timeout));
    if (on_waiting) on_waiting(calls.size());
}

void Guard::forget(const Call& ended) {
    const auto found = std::ranges::find(calls_, &ended, &std::shared_ptr<Call>::get);
    // The call's own methods, and its sink's, are still on the stack, so it is destroyed on a later turn.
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
