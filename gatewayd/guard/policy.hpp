// Puts calls and responses to Cedar, under the names that cMCP uses.
#pragma once

#include <set>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"
#include "gatewayd/guard/cedar/cedar.hpp"

namespace cordon::gatewayd {

struct Ruling {
    bool allowed = true;
    std::string rule;  // The deciding rule's name; empty without a policy.
};

// What Cedar is told about one call. Kept until its response has been judged too.
struct Question {
    cedar::Request request;
    std::vector<std::pair<std::string, cedar::Value>> call_context;
};

class Policy {
public:
    // Throws a Failure with the file, line and column.
    explicit Policy(const Plan& plan);

    [[nodiscard]] Ruling on_call(Question& question, const SinkPlan& sink, std::string_view server,
                                 LabelSet labels, const json::Value& arguments) const;
    [[nodiscard]] Ruling on_response(Question& question, LabelSet labels, std::size_t size) const;

    [[nodiscard]] const std::string& digest() const { return digest_; }
    // For `check`: sinks that nothing permits, and names that match no sink.
    [[nodiscard]] std::vector<std::string> doubts() const;

private:
    using Context = std::vector<std::pair<std::string, cedar::Value>>;

    [[nodiscard]] Context response_context(bool egress, LabelSet labels, std::size_t size) const;
    [[nodiscard]] Ruling decide(cedar::Request& request, Context own, const Context& other) const;
    [[nodiscard]] const Label& highest(LabelSet labels) const;

    [[nodiscard]] bool is_ambiguous(const json::Value& value) const;

    const Plan& plan_;
    std::set<std::string> attributes_;  // Those that some rule reads, in lower case.
    cedar::PolicySet rules_;
    std::string digest_;
};

// "crm.get_user" gives "Crm.getUser".
[[nodiscard]] std::string action_name(std::string_view tool);

}  // namespace cordon::gatewayd
