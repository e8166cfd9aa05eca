#include "gatewayd/replay/partial_policy.hpp"

#include <algorithm>

#include "common/text/suggest.hpp"

namespace cordon::gatewayd {

PartialPolicy::PartialPolicy(const Plan& plan)
    : Policy(plan), knows_parameters_(std::ranges::count(plan.parameters, "", &Parameter::value) == 0) {}

bool PartialPolicy::reads_unknown(const cedar::PolicySet& rules, std::size_t rule) const {
    const auto [entry, is_new] = reads_.try_emplace({&rules, rule});
    Reads& reads = entry->second;
    if (is_new) {
        const Words of_request{"arguments", "headers", "totals", "addresses", "domains"};
        for (const auto& path : rules.vocabulary(rule).context_paths) {
            reads.request = reads.request || std::ranges::count(of_request, path.front()) != 0;
            reads.parameters = reads.parameters || path.front() == "params";
            reads.hidden = reads.hidden || path.front() == "hidden";
        }
    }
    // Not even the transcript says which arguments held handles.
    return reads.hidden || (reads.request && !knows_request) || (reads.parameters && !knows_parameters_);
}

bool PartialPolicy::must_guess(const SinkPlan& sink) const {
    const cedar::Request request = request_for(sink);
    for (const cedar::PolicySet* set : {&rules(), &baseline_rules()}) {
        for (std::size_t rule = 0; rule < set->size(); ++rule) {
            if (reads_unknown(*set, rule) && set->may_apply(rule, request)) return true;
        }
    }
    return false;
}

std::optional<bool> PartialPolicy::rule_applies(const cedar::PolicySet& rules, std::size_t rule,
                                                const cedar::Request& request) const {
    if (!reads_unknown(rules, rule)) return rules.applies(rule, request);
    return rules.effect(rule) == cedar::Effect::permit && rules.may_apply(rule, request);
}

}  // namespace cordon::gatewayd
