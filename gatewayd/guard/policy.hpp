// Puts calls and responses to Cedar, under the names that cMCP uses.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gatewayd/guard/addresses.hpp"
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
    std::optional<Addresses> addresses;  // If the sink has any.

    // Kept by the Policy, so that a stream's chunks cost little.
    std::optional<cedar::Value> arguments;
    std::optional<std::pair<LabelSet, Ruling>> last_response;
};

class Policy {
public:
    // Throws a Failure with the file, line and column.
    explicit Policy(const Plan& plan);
    virtual ~Policy() = default;

    // `request` is the question's own, or one piece of it.
    [[nodiscard]] Ruling on_call(Question& question, const Request& request) const;
    [[nodiscard]] Ruling on_response(Question& question, LabelSet labels, std::size_t size) const;

    [[nodiscard]] const std::string& digest() const { return digest_; }
    [[nodiscard]] const cedar::PolicySet& rules() const { return rules_.all; }
    [[nodiscard]] const cedar::PolicySet& baseline_rules() const { return baseline_rules_.all; }

protected:
    // Nothing for an error. Only a replay, which may not know a call's arguments, answers otherwise.
    [[nodiscard]] virtual std::optional<bool> rule_applies(const cedar::PolicySet& rules, std::size_t rule,
                                                           const cedar::Request& request) const {
        return rules.applies(rule, request);
    }

private:
    using Context = cedar::Record;

    // Many servers take "100" for 100, and /ADMIN for /admin. So a forbid that a call gets past is tried
    // again as such a server would read the call.
    struct Reading {
        cedar::PolicySet rules;
        bool is_for_http = false;
        std::set<std::size_t> forbids;  // Those for which this reading can make a difference.
    };
    struct Rules {
        cedar::PolicySet all;
        std::vector<Reading> other_readings;
    };

    [[nodiscard]] std::optional<json::Value> arguments_of(const Sink& sink, const Request& request) const;
    [[nodiscard]] Context run_context(const Question& question, LabelSet labels) const;
    [[nodiscard]] Context call_context(const Question& question, const Label& top,
                                       cedar::Value arguments) const;
    [[nodiscard]] Context response_context(bool egress, LabelSet labels, std::size_t size) const;
    [[nodiscard]] Ruling decide(const Question& question, const Context& own,
                                const std::function<Context()>& other) const;
    [[nodiscard]] Ruling decide_by(const Rules& rules, const Question& question, const Context& own,
                                   const std::function<Context()>& other) const;
    [[nodiscard]] bool has_rules() const { return plan_.policy_files || !plan_.baseline.policy.empty(); }
    void prepare(Rules& rules);

    // These are in policy_checks.cpp.
    [[nodiscard]] bool has_baseline_rules() const;
    [[nodiscard]] static std::vector<Reading> other_readings_of(const cedar::PolicySet& rules);
    [[nodiscard]] static bool is_respelled(const json::Value& value, const cedar::Path& place,
                                           const std::set<cedar::Path>& read);
    [[nodiscard]] std::vector<const Label*> highest(LabelSet labels) const;
    [[nodiscard]] bool is_ambiguous(const json::Value& value) const;
    [[nodiscard]] const std::set<cedar::Path>& arguments_read(const SinkPlan& sink) const;

    const Plan& plan_;
    std::set<std::string> attributes_;  // Those that some rule reads, in lower case.
    // Two sets, so that no permit of the configuration can stand in for one of the baseline.
    Rules rules_, baseline_rules_;
    mutable std::map<const SinkPlan*, std::set<cedar::Path>> arguments_read_;
    bool takes_all_arguments_ = false;  // Some rule does.
    bool asks_ = false;                 // Some rule has @approval.
    std::string digest_;
};

// The principal, action and resource of a call to this sink, with no context.
[[nodiscard]] cedar::Request request_for(const SinkPlan& sink);

}  // namespace cordon::gatewayd
