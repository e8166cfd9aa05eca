// Puts calls and responses to Cedar, under the names that cMCP uses.
#pragma once

#include <set>
#include <string>

#include "gatewayd/guard/cedar/cedar.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/guard/totals.hpp"

namespace cordon::gatewayd {

// From the strictest to the mildest.
enum class Verdict : std::uint8_t { deny, ask, allow };

struct Ruling {
    Verdict verdict = Verdict::deny;
    std::string rule;  // The deciding rule's name; empty without a policy.
};

// What Cedar is told about one call. Its response is judged beside the run as it stood before the call.
struct Question {
    const Sink* sink = nullptr;
    const Request* request = nullptr;
    LabelSet labels = 0;
    bool untrusted = true;
    std::int64_t calls = 0;
    Totals totals;

    // Kept by the Policy, so that a stream's chunks cost little.
    std::optional<cedar::Value> arguments;
    std::optional<std::pair<LabelSet, Ruling>> last_response;
};

class Policy {
public:
    // Throws a Failure with the file, line and column.
    explicit Policy(const Plan& plan);

    // `request` is the question's own, or one piece of it.
    [[nodiscard]] Ruling on_call(Question& question, const Request& request) const;
    [[nodiscard]] Ruling on_response(Question& question, LabelSet labels, std::size_t size) const;

    [[nodiscard]] const std::string& digest() const { return digest_; }
    [[nodiscard]] const cedar::PolicySet& rules() const { return rules_; }

private:
    using Context = cedar::Record;

    [[nodiscard]] Context run_context(const Question& question, LabelSet labels) const;
    [[nodiscard]] Context call_context(const Question& question, const Label& top,
                                       cedar::Value arguments) const;
    [[nodiscard]] Context response_context(bool egress, LabelSet labels, std::size_t size) const;
    [[nodiscard]] Ruling decide(const SinkPlan& sink, const Context& own,
                                const std::function<Context()>& other) const;
    [[nodiscard]] std::vector<const Label*> highest(LabelSet labels) const;
    [[nodiscard]] bool is_ambiguous(const json::Value& value) const;

    const Plan& plan_;
    std::set<std::string> attributes_;  // Those that some rule reads, in lower case.
    cedar::PolicySet rules_;
    bool asks_ = false;  // Some rule has @approval.
    std::string digest_;
};

// The principal, action and resource of a call to this sink, with no context.
[[nodiscard]] cedar::Request request_for(const SinkPlan& sink);

}  // namespace cordon::gatewayd
