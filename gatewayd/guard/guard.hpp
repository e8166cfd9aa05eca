// The one place that decides a release. Tools, models, the result and stderr all pass through it,
// and none of them dispatches without a Ticket from `authorize`.
#pragma once

#include <expected>
#include <map>

#include "gatewayd/guard/audit/log.hpp"
#include "gatewayd/guard/live_gate.hpp"
#include "gatewayd/guard/policy.hpp"
#include "gatewayd/model/reply.hpp"

namespace cordon::gatewayd {

// A fixed word, which the agent and the audit both get. Empty means that nothing is wrong.
using Reason = std::string_view;

namespace reason {
inline constexpr Reason tool_closed = "tool_closed", unknown_model = "unknown_model",
                        provider_feature = "provider_feature", token_budget = "token_budget",
                        revoked = "revoked", sink_ceiling = "sink_ceiling", policy = "policy",
                        audit_failed = "audit_failed", response_ceiling = "response_ceiling",
                        response_too_large = "response_too_large", upstream_error = "upstream_error",
                        upstream_timeout = "upstream_timeout", cancelled = "cancelled",
                        interrupted = "interrupted";
}

enum class Ticket : std::int64_t {};

// What came back from a sink, for the audit.
struct Receipt {
    std::size_t bytes = 0;
    std::string digest;
    std::optional<model::Usage> usage;
};

class Guard {
public:
    Guard(const Plan& plan, const Policy& policy, audit::Log& log);

    // Live gate, ceiling, Cedar, then the intent's row. `sent` is the one serialization of `arguments`
    // that the caller must dispatch, before it returns to the loop.
    [[nodiscard]] std::expected<Ticket, Reason> authorize(const SinkPlan& sink, std::string_view server,
                                                          const json::Value& arguments,
                                                          std::string_view sent);
    // What `authorize` would say now, with no row and no ticket.
    [[nodiscard]] bool would_deny(const SinkPlan& sink, std::string_view server,
                                  const json::Value& arguments) const;
    // For a call that the catalog turns away. `sink` is null if it named none.
    void deny(const SinkPlan* sink, Reason why, std::string_view detail = {});
    // For a request that never became a call.
    void note_refusal(std::string_view word);

    // Each ticket ends in exactly one `release` or `settle`.
    // Label, response ceiling, Cedar, then the outcome's row. The response may go out only if no reason
    // returns.
    [[nodiscard]] Reason release(Ticket ticket, std::string_view response,
                                 std::optional<model::Usage> usage = {});
    // The same checks and a row before a stream's first chunk; Cedar alone as it grows.
    [[nodiscard]] Reason open_stream(Ticket ticket);
    [[nodiscard]] Reason extend_stream(Ticket ticket, std::size_t bytes);
    // The label and the outcome's row alone: after a failure, a stream, or a write to the operator.
    Reason settle(Ticket ticket, Reason why, const Receipt& receipt = {});

    // The new rule holds at once. `drained` is called when the calls admitted before it have ended.
    Reason revise(const json::Value& request, std::function<void()> drained);
    [[nodiscard]] std::int64_t revision() const { return gate_.revision(); }
    // Calls that were dispatched and then given up. Their sinks may still be at work.
    [[nodiscard]] std::int64_t abandoned() const { return abandoned_; }

    // Settles what is open and writes the last row. Everything is denied from then on.
    void close(Ending why);

private:
    struct OpenCall {
        const SinkPlan* sink;
        std::chrono::steady_clock::time_point started;
        Question question;
        std::string rule;
    };

    Reason judge(OpenCall& call, std::string_view server, const json::Value& arguments) const;
    Reason check_response(OpenCall& call, std::size_t size);
    void record_denial(audit::Row row, const SinkPlan* sink);
    void count(const SinkPlan* sink, bool allowed);
    void wake_revisions();

    const Plan& plan_;
    const Policy& policy_;
    audit::Log& log_;
    LiveGate gate_;
    LabelSet labels_;
    std::int64_t last_call_ = 0, abandoned_ = 0;
    std::map<Ticket, OpenCall> open_;
    std::multimap<Ticket, std::function<void()>> draining_;  // By the last ticket that each waits for.
};

}  // namespace cordon::gatewayd
