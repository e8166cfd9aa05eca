// A call's way out to its sink. It is checked against the catalog, the allow list, the ceiling, the rules for
// hidden values, the sink's schema, the form of its amounts and addresses, and the Cedar policy, in that
// order. If it must wait for an approver, all of these are checked again afterwards. Its intent then gets a
// row in the audit, and only then is it sent. The wait for an approver is in approvals.cpp, and the way back
// in response.cpp.
#include "gatewayd/guard/call.hpp"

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
      }) {
    hidden::pass_on(guard_.plan, guard_.handles, plan_, request_);
    hider_ = hidden::Hider::for_call(guard_.plan, guard_.handles, plan_, request_);
}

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
    if (guard_.paused_ && plan_.callable) return pause();
    const auto closed = sink_->closed();
    if (closed && !info(closed->reason).failure) return deny(*closed);
    const auto verdict = check_request(request_);
    if (!verdict) return deny(verdict.error());
    const auto judge_again = [weak = weak_from_this()] {
        const auto call = weak.lock();
        if (call && call->enter(CallEvent::prepared)) call->judge();
    };
    if (needs_release() && sink_->awaits_another(judge_again) && enter(CallEvent::prepare)) return;
    // Preparing a sink asks its server for a listing, which would hint at the call. So a person is asked
    // first.
    if (needs_release()) return ask(why_to_ask(*verdict).value());
    // Only a call that is allowed may learn that its sink is down, or cause a listing.
    if (closed) return deny(*closed);
    if (!sink_->ready() && enter(CallEvent::prepare)) return sink_->prepare(judge_again);
    if (auto why = why_to_ask(*verdict)) return ask(std::move(*why));
    dispatch();
}

void Call::pause() {
    paused_ = enter(CallEvent::prepare);
    if (time_allowed_) time_allowed_ = std::max(due_ - now(), Millis(1));
    clock_.stop();
}

void Call::resume() {
    if (std::exchange(paused_, false) && enter(CallEvent::prepared)) start();
}

std::optional<Refusal> Call::check_allow_list_and_ceiling() const {
    if (!guard_.allow_list.allows(plan_.alias)) return Refusal{Reason::revoked};
    return guard_.check_ceiling(plan_, guard_.labels.held() | request_.labels);
}

bool Call::is_above_ceiling() const {
    return plan_.asked_ceiling != 0 && !admits(plan_.ceiling, guard_.labels.held() | request_.labels);
}

bool Call::needs_release() const {
    if (is_above_ceiling() && sink_->asks_for_known_package(request_)) return false;
    const LabelSet admitted = plan_.ceiling | (approved_ ? released_ : 0);
    return is_above_ceiling() && !admits(admitted, guard_.labels.held() | request_.labels);
}

std::expected<Verdict, Refusal> Call::check_request(const Request& request) {
    rule_.clear();
    if (auto refusal = check_allow_list_and_ceiling()) return std::unexpected(std::move(*refusal));
    if (auto refusal = hidden::check(guard_.plan, guard_.handles, plan_, request_.hidden))
        return std::unexpected(std::move(*refusal));
    if (auto refusal = sink_->check(request)) return std::unexpected(std::move(*refusal));
    auto totals = guard_.totals_with(plan_, request);
    if (!totals) return std::unexpected(Refusal{Reason::policy, std::move(totals.error())});
    auto addresses = read_addresses(*sink_, request);
    if (!addresses) return std::unexpected(Refusal{Reason::policy, std::move(addresses.error())});

    question_ = {.sink = sink_.get(),
                 .request = &request_,
                 .labels = guard_.labels.held() | request_.labels,
                 .untrusted = guard_.labels.untrusted(),
                 // A later piece does not count its own call.
                 .calls = guard_.history(plan_).calls - (is_out() ? 1 : 0),
                 .totals = std::move(*totals),
                 .addresses = std::move(*addresses)};
    Ruling ruling = guard_.policy.on_call(question_, request);
    rule_ = std::move(ruling.rule);
    if (ruling.verdict == Verdict::deny) return std::unexpected(Refusal{Reason::policy});
    return ruling.verdict;
}

void Call::dispatch() {
    if (!transcribe_request()) return deny({Reason::audit_failed});
    const std::string sent = request_.digest();
    const std::string detail = hidden::marked(sink_->detail(), request_.hidden);
    const bool recorded = record({.kind = audit::Kind::intent,
                                  .decision = audit::Decision::allow,
                                  .reason = ceiling_mark(),
                                  .bytes = request_.size(),
                                  .digest = sent,
                                  .detail = detail});
    if (!recorded) return deny({Reason::audit_failed});
    if (!enter(CallEvent::dispatch)) return;
    guard_.count_dispatch(plan_, question_.totals);
    guard_.handles.bits_spent += request_.hidden.bits;
    dispatched_at_ = std::chrono::steady_clock::now();
    sink_->dispatch(Ticket(weak_from_this()));
}

void Call::deny(const Refusal& why) {
    if (!enter(CallEvent::deny)) return;
    const std::string refused = request_.digest();
    const std::string detail = hidden::marked(why.note, request_.hidden);
    // It is denied whether or not these can be written.
    std::ignore = transcribe_request();
    std::ignore = record({.kind = audit::Kind::denial,
                          .decision = audit::Decision::deny,
                          .reason = info(why.reason).word,
                          .bytes = request_.size(),
                          .digest = refused,
                          .detail = detail});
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

std::string Call::expand(std::string_view piece) {
    return result_text_.expand(guard_.plan, guard_.handles, piece, request_);
}

// Each piece is judged as the whole was. There is no time to ask an approver in mid-stream.
bool Call::extend(std::string_view piece) {
    if (!is_out()) return false;
    const auto verdict = check_request({.body = std::string(piece)});
    if (!verdict) {
        fail(verdict.error().reason);
    } else if (is_above_ceiling()) {
        fail(Reason::sink_ceiling);
    } else if (why_to_ask(*verdict)) {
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
    // A target with labels of its own may hold more than the agent has seen, so the panel does not get it.
    if (row.decision == audit::Decision::deny && row.kind != audit::Kind::approval)
        guard_.panel.note_denial(row, request_.labels == 0 ? std::string_view(request_.target) : "");
    return guard_.log.append(row);
}

}  // namespace cordon::gatewayd
