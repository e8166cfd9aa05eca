// The way out: catalog, live gate, ceiling, Cedar, approval and those checks again, the intent's row,
// dispatch. The way back is in response.cpp.
#include "gatewayd/guard/call.hpp"

#include "common/sys/mutation.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

Call::Call(Guard& guard, std::unique_ptr<Sink> sink, Request request, Caller caller)
    : guard_(guard),
      sink_(std::move(sink)),
      plan_(sink_->plan()),
      request_(std::move(request)),
      caller_(std::move(caller)),
      time_allowed_(plan_.timeout),
      clock_([this] {
          abort(state_ == CallState::waiting ? Reason::approval_timeout : Reason::upstream_timeout);
      }) {}

bool Call::enter(CallEvent event) {
    const auto next = step(state_, event);
    if (next) state_ = *next;
    return next.has_value();
}

void Call::start() {
    if (time_allowed_) start_clock(*time_allowed_);
    judge();
}

void Call::start_clock(Millis duration) {
    due_ = now() + duration;
    clock_.start(duration);
}

// Runs from the top after every wait, so a call is judged by the labels and rules of its dispatch.
void Call::judge() {
    const auto closed = sink_->closed();
    if (closed && !info(closed->reason).failure) return deny(*closed);
    const auto asking = check_request(request_);
    if (!asking) return deny(asking.error());
    // Whether a sink is down, and the listing that a call would cause, are only for a call that is allowed.
    if (closed) return deny(*closed);
    if (!sink_->ready() && enter(CallEvent::prepare)) {
        return sink_->prepare([weak = weak_from_this()] {
            const auto call = weak.lock();
            if (call && call->enter(CallEvent::prepared)) call->judge();
        });
    }
    if (!asking->empty() && !approved_ && !MUTATED(approval)) return ask(*asking);
    dispatch();
}

std::optional<Refusal> Call::check_gate_and_ceiling() const {
    if (approved_ && MUTATED(approval_recheck)) return std::nullopt;
    if (!guard_.gate.allows(plan_.alias)) return Refusal{Reason::revoked};
    const LabelSet labels = guard_.labels.held() | request_.labels;
    if (!admits(plan_.ceiling, labels) && !MUTATED(sink_ceiling)) return Refusal{Reason::sink_ceiling};
    // With the sink's own label, or the call would be made and its response could not be kept.
    if (!guard_.transcript.admits(labels | plan_.label)) return Refusal{Reason::sink_ceiling, "transcript"};
    return std::nullopt;
}

// Gives the reason for asking an approver, which is empty if there is none.
std::expected<std::string, Refusal> Call::check_request(const Request& request) {
    rule_.clear();
    if (auto refusal = check_gate_and_ceiling()) return std::unexpected(std::move(*refusal));
    const History& history = guard_.history(plan_);
    auto totals = add_amounts(history.totals, plan_.sums, request.body);
    if (!totals && MUTATED(bad_amount)) totals = history.totals;
    if (!totals) return std::unexpected(Refusal{Reason::policy, std::move(totals.error())});
    totals_ = std::move(*totals);

    question_ = {.sink = sink_.get(),
                 .request = &request_,
                 .labels = guard_.labels.held() | request_.labels,
                 .untrusted = guard_.labels.untrusted(),
                 .calls = history.calls - (is_out() ? 1 : 0),  // A later piece does not count its own call.
                 .totals = totals_};
    Ruling ruling = guard_.policy.on_call(question_, request);
    rule_ = std::move(ruling.rule);
    if (approved_ && MUTATED(approval_recheck)) return std::string();
    if (ruling.verdict == Verdict::deny) return std::unexpected(Refusal{Reason::policy});
    if (ruling.verdict == Verdict::ask) return "rule " + rule_;
    if (plan_.approval == Approval::always) return std::string("approval = \"always\"");
    if (plan_.approval == Approval::if_untrusted && guard_.labels.untrusted()) {
        return "the run is untrusted, by " + guard_.labels.untrusted_by();
    }
    return std::string();
}

void Call::ask(std::string why) {
    if (const auto refusal = guard_.check_approver()) return deny(*refusal);
    if (guard_.waiting().size() >= max_waiting && !MUTATED(waiting_cap))
        return deny({Reason::approval_denied, "too many calls wait"});
    const std::string frozen = request_.digest();
    const bool recorded = record({.kind = audit::Kind::approval,
                                  .decision = audit::Decision::wait,
                                  .bytes = request_.size(),
                                  .digest = frozen,
                                  .detail = why});
    if (!recorded) return deny({Reason::audit_failed});
    if (!enter(CallEvent::ask)) return;
    why_asked_ = std::move(why);
    if (time_allowed_) time_allowed_ = std::max(due_ - now(), Millis(1));
    start_clock(MUTATED(approval_timeout) ? guard_.plan.limits.duration : guard_.plan.approvals->timeout);
    guard_.count_waiting();
}

bool Call::decide(bool approved, uid_t approver) {
    if (state_ != CallState::waiting) return false;
    const std::string who = "uid " + std::to_string(approver);
    const bool recorded = record({.kind = audit::Kind::approval,
                                  .decision = approved ? audit::Decision::allow : audit::Decision::deny,
                                  .detail = who});
    if (!approved || !recorded) {
        deny({approved ? Reason::audit_failed : Reason::approval_denied});
        return true;
    }
    approved_ = enter(CallEvent::approve);
    guard_.count_waiting();
    clock_.stop();
    start();
    return true;
}

void Call::reconsider() {
    if (state_ != CallState::waiting || MUTATED(approval_recheck)) return;
    auto refusal = check_gate_and_ceiling();
    if (!refusal) refusal = guard_.check_approver();
    if (refusal) deny(*refusal);
}

void Call::dispatch() {
    if (!transcribe_request()) return deny({Reason::audit_failed});
    const std::string sent = request_.digest();
    const std::string detail = sink_->detail();
    const bool recorded = record({.kind = audit::Kind::intent,
                                  .decision = audit::Decision::allow,
                                  .bytes = request_.size(),
                                  .digest = sent,
                                  .detail = detail});
    if (!recorded) return deny({Reason::audit_failed});
    if (!enter(CallEvent::dispatch)) return;
    // Counted now and never taken back: a call in flight, or one that failed, may have taken effect.
    History& history = guard_.history(plan_);
    ++history.calls;
    if (!MUTATED(totals)) history.totals = totals_;
    dispatched_at_ = std::chrono::steady_clock::now();
    sink_->dispatch(Ticket(weak_from_this()));
}

void Call::deny(const Refusal& why) {
    if (!enter(CallEvent::deny)) return;
    const std::string refused = request_.digest();
    // It is denied whether or not these can be written.
    std::ignore = transcribe_request();
    std::ignore = record({.kind = audit::Kind::denial,
                          .decision = audit::Decision::deny,
                          .reason = info(why.reason).word,
                          .bytes = request_.size(),
                          .digest = refused,
                          .detail = why.note});
    if (plan_.counted()) guard_.log.count(audit::Counted::denied);
    clock_.stop();
    guard_.forget(*this);
    refuse(why, false);
}

void Call::abort(Reason why) {
    if (is_out()) return fail(why);
    deny({why});
}

void Call::hold(bool held) {
    if (is_out()) sink_->hold(held);
}

bool Call::take(std::string_view piece) {
    if (!is_out() || !std::exchange(wants_piece_, false)) return false;
    sink_->take(piece);
    return true;
}

// Each piece is judged as the whole was. There is no time to ask an approver in mid-stream.
bool Call::extend(std::string_view piece) {
    if (!is_out()) return false;
    const auto asking = check_request({.body = std::string(piece)});
    if (!asking) {
        fail(asking.error().reason);
    } else if (!asking->empty() && !approved_) {
        fail(Reason::approval_denied);
    } else if (transcribe("request", piece)) {
        digest(piece);
    }
    return is_out();
}

bool Call::record(audit::Row row) {
    if (!number_) number_ = guard_.next_number();
    const std::string labels = guard_.plan.names(guard_.labels.held() | request_.labels);
    row.call = number_;
    row.sink = plan_.alias;
    row.rule = rule_;
    row.labels = labels;
    return guard_.log.append(row);
}

}  // namespace cordon::gatewayd
