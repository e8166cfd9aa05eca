#include "gatewayd/guard/guard.hpp"

#include <utility>

#include "common/sys/mutation.hpp"

namespace cordon::gatewayd {

Guard::Guard(const Plan& plan, const Policy& policy, audit::Log& log)
    : plan_(plan), policy_(policy), log_(log), gate_(plan), labels_(plan.input_label) {}

Reason Guard::judge(OpenCall& call, std::string_view server, const json::Value& arguments) const {
    const SinkPlan& sink = *call.sink;
    if (!gate_.allows(sink.alias)) return reason::revoked;
    if (!admits(sink.ceiling, labels_) && !MUTATED(sink_ceiling)) return reason::sink_ceiling;
    Ruling ruling = policy_.on_call(call.question, sink, server, labels_, arguments);
    call.rule = std::move(ruling.rule);
    return ruling.allowed ? Reason{} : reason::policy;
}

bool Guard::would_deny(const SinkPlan& sink, std::string_view server, const json::Value& arguments) const {
    OpenCall call{.sink = &sink};
    return !judge(call, server, arguments).empty();
}

std::expected<Ticket, Reason> Guard::authorize(const SinkPlan& sink, std::string_view server,
                                               const json::Value& arguments, std::string_view sent) {
    OpenCall call{.sink = &sink, .started = std::chrono::steady_clock::now()};
    const Reason why = judge(call, server, arguments);
    const std::string rule = std::exchange(call.rule, {});
    const std::string labels = plan_.names(labels_);
    const std::string digest = audit::KeyedDigest().add(sent).hex();
    const audit::Row row{.kind = "intent",
                         .call = ++last_call_,
                         .sink = sink.alias,
                         .decision = "allow",
                         .reason = why,
                         .rule = rule,
                         .labels = labels,
                         .bytes = sent.size(),
                         .digest = digest};
    if (!why.empty()) {
        record_denial(row, &sink);
        return std::unexpected(why);
    }
    if (!log_.append(row)) {
        count(&sink, false);
        return std::unexpected(reason::audit_failed);
    }
    return open_.emplace(Ticket{last_call_}, std::move(call)).first->first;
}

void Guard::deny(const SinkPlan* sink, Reason why, std::string_view detail) {
    const std::string labels = plan_.names(labels_);
    record_denial({.call = ++last_call_, .reason = why, .labels = labels, .detail = detail}, sink);
}

void Guard::note_refusal(std::string_view word) {
    std::ignore = log_.append({.kind = "refusal", .decision = "deny", .reason = word});
    count(nullptr, false);
}

Reason Guard::release(Ticket ticket, std::string_view response, std::optional<model::Usage> usage) {
    const auto call = open_.find(ticket);
    if (call == open_.end()) return reason::interrupted;
    return settle(ticket, check_response(call->second, response.size()),
                  {response.size(), audit::KeyedDigest().add(response).hex(), usage});
}

Reason Guard::open_stream(Ticket ticket) {
    const auto call = open_.find(ticket);
    if (call == open_.end()) return reason::interrupted;
    if (const Reason why = check_response(call->second, 0); !why.empty()) return why;
    const std::string labels = plan_.names(labels_);
    const bool written = log_.append({.kind = "stream",
                                      .call = std::to_underlying(ticket),
                                      .sink = call->second.sink->alias,
                                      .decision = "allow",
                                      .rule = call->second.rule,
                                      .labels = labels});
    return written ? Reason{} : reason::audit_failed;
}

Reason Guard::extend_stream(Ticket ticket, std::size_t bytes) {
    const auto call = open_.find(ticket);
    return call != open_.end() ? check_response(call->second, bytes) : reason::interrupted;
}

// The label comes first: a withheld response has still been fetched on the agent's behalf.
Reason Guard::check_response(OpenCall& call, std::size_t size) {
    labels_ |= call.sink->label;
    if (!admits(plan_.response_ceiling, labels_)) return reason::response_ceiling;
    Ruling ruling = policy_.on_response(call.question, labels_, size);
    call.rule = std::move(ruling.rule);
    return ruling.allowed ? Reason{} : reason::policy;
}

Reason Guard::settle(Ticket ticket, Reason why, const Receipt& receipt) {
    const auto node = open_.extract(ticket);
    if (node.empty()) return reason::interrupted;
    const OpenCall& call = node.mapped();
    labels_ |=
        call.sink->label;  // That a call failed, or had not answered yet, can depend on the sink's data.
    const std::string labels = plan_.names(labels_);
    const bool withheld = why == reason::response_ceiling || why == reason::policy;
    audit::Row row{
        .kind = "outcome",
        .call = std::to_underlying(ticket),
        .sink = call.sink->alias,
        .decision = why.empty() ? "allow"
                    : withheld  ? "deny"
                                : "error",
        .reason = why,
        .rule = call.rule,
        .labels = labels,
        .digest = receipt.digest,
        .latency_us = (std::chrono::steady_clock::now() - call.started) / std::chrono::microseconds(1)};
    if (!receipt.digest.empty()) row.bytes = receipt.bytes;
    if (receipt.usage) {
        row.tokens_in = receipt.usage->input;
        row.tokens_out = receipt.usage->output;
        if (!receipt.usage->reported) row.detail = "tokens estimated";
    }
    if (!log_.append(row) && why.empty()) why = reason::audit_failed;
    const bool unheard = why == reason::cancelled || why == reason::interrupted;
    if (!unheard) count(call.sink, why.empty());
    if (why == reason::cancelled || why == reason::upstream_timeout) ++abandoned_;
    wake_revisions();
    return why;
}

Reason Guard::revise(const json::Value& request, std::function<void()> drained) {
    Reason why = gate_.update(request);
    const std::string detail =
        "revision " + std::to_string(gate_.revision()) + " allows [" + gate_.allowed() + "]";
    const bool written = log_.append(
        {.kind = "revision", .decision = why.empty() ? "allow" : "deny", .reason = why, .detail = detail});
    // A grant that left no trace must not stand.
    if (!written && why.empty()) {
        gate_.update({});
        why = reason::audit_failed;
    }
    draining_.emplace(Ticket{last_call_}, std::move(drained));
    wake_revisions();
    return why;
}

void Guard::close(Ending why) {
    while (!open_.empty()) settle(open_.begin()->first, reason::interrupted);
    const std::string labels = plan_.names(labels_);
    log_.close({.kind = "end", .reason = info(why).word, .labels = labels});
}

void Guard::record_denial(audit::Row row, const SinkPlan* sink) {
    row.kind = "denial";
    row.decision = "deny";
    if (sink != nullptr) row.sink = sink->alias;
    std::ignore = log_.append(row);  // Denied either way.
    count(sink, false);
}

// Pieces of stderr have rows, but are not the agent's calls.
void Guard::count(const SinkPlan* sink, bool allowed) {
    if (!plan_.errors || sink != &*plan_.errors) log_.count(allowed);
}

void Guard::wake_revisions() {
    // A write to the operator's own stdout is outside the gate, and may be waiting for that operator.
    const auto oldest =
        std::ranges::find_if(open_, [](const auto& entry) { return entry.second.sink->label != 0; });
    while (!draining_.empty() && (oldest == open_.end() || draining_.begin()->first < oldest->first)) {
        draining_.extract(draining_.begin()).mapped()();
    }
}

}  // namespace cordon::gatewayd
