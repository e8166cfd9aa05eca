#include "gatewayd/guard/mistakes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/sys/fd.hpp"
#include "common/text/printable.hpp"
#include "common/text/suggest.hpp"
#include "gatewayd/guard/rule_check.hpp"

namespace cordon::gatewayd {
namespace {

using cedar::Path;

bool has_rule_for(const cedar::PolicySet& rules, cedar::Effect effect, const SinkPlan& sink) {
    const cedar::Request request = request_for(sink);
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
        if (rules.effect(rule) == effect && rules.may_apply(rule, request)) return true;
    }
    return false;
}

// A permit that reads only what a call has lets the call go, and then withholds its response.
bool permits_only_calls(const cedar::PolicySet& rules, const SinkPlan& sink) {
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
        if (rules.effect(rule) != cedar::Effect::permit || !rules.may_apply(rule, request_for(sink)))
            continue;
        const std::vector<Path> paths = rules.vocabulary(rule).context_paths;
        const auto reads = [&paths](const char* name) { return std::ranges::count(paths, Path{name}) != 0; };
        if (!reads("arguments") || reads("egress")) return false;
    }
    return sink.callable && has_rule_for(rules, cedar::Effect::permit, sink);
}

std::vector<std::string> describe_unmatched(const Plan& plan, const Policy& policy) {
    std::vector<std::string> found;
    if (!plan.policy_files) return found;
    const cedar::PolicySet& rules = policy.rules();
    std::set<std::string> named;
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
        for (const cedar::EntityId& entity : rules.vocabulary(rule).entities) {
            if (entity.type == "Resource" || entity.type == "Action")
                named.insert(entity.type + "::" + json::dump(entity.id));
        }
    }
    for (const SinkPlan* sink : plan.sinks()) {
        const cedar::Request request = request_for(*sink);
        named.erase("Resource::" + json::dump(request.resource.id));
        named.erase("Action::" + json::dump(request.action.id));
        if (permits_only_calls(rules, *sink)) {
            found.push_back(sink->alias +
                            " can be called, but no permit covers its responses; add "
                            "permit(principal, action, resource) when { context has egress };");
        }
        if (has_rule_for(rules, cedar::Effect::permit, *sink)) continue;
        found.push_back(fmt::format("{} can never be used: no permit covers Resource::\"{}\"", sink->alias,
                                    request.resource.id));
    }
    for (const std::string& entity : named) {
        found.push_back(entity + " matches no sink; Cedar sees a tool's name in lower case, not its alias");
    }
    return found;
}

// If `addresses` named none of the recipients, a rule would judge an empty set.
void check_address_names(const SinkPlan& sink, const json::Value& schema, std::vector<Mistake>& found) {
    Words known;
    for (const json::Member& property : schema["properties"].object()) known.emplace_back(property.key);
    const auto first_name = [](std::string_view path) { return path.substr(0, path.find('.')); };
    const auto is_known = [&](std::string_view path, std::size_t slips) {
        return std::ranges::any_of(known, [&](std::string_view key) {
            return is_near_spelling(first_name(path), key, slips) || is_near_spelling(path, key, slips);
        });
    };
    const bool has_any =
        std::ranges::any_of(sink.addresses, [&](const std::string& path) { return is_known(path, 0); });
    for (const std::string& path : sink.addresses) {
        if (known.empty() || is_known(path, 0) || (has_any && !is_known(path, 1))) continue;
        found.push_back({fmt::format("the `addresses` of {} name \"{}\", which its schema does not have; {}",
                                     sink.alias, path, suggest(first_name(path), known)),
                         true});
    }
}

}  // namespace

std::vector<Mistake> find_mistakes(const Plan& plan, const Policy& policy, const Catalog* catalog) {
    const Schemas schemas = catalog != nullptr ? catalog->input_schemas() : Schemas();
    std::vector<Mistake> found;
    const cedar::PolicySet& rules = policy.rules();
    for (std::size_t rule = 0; rule < rules.size(); ++rule)
        std::ranges::move(check_rule(plan, rules, rule, schemas, rules.is_shared(rule)),
                          std::back_inserter(found));
    // Every configuration shares the baseline, and its warnings would be for someone else.
    for (std::size_t rule = 0; rule < policy.baseline_rules().size(); ++rule) {
        for (const Mistake& mistake : check_rule(plan, policy.baseline_rules(), rule, schemas, true)) {
            if (mistake.refuses_run) found.push_back({"the baseline's " + mistake.text, true});
        }
    }
    for (std::size_t i = 0; i < schemas.size(); ++i)
        check_address_names(plan.tools.at(i).sink, schemas[i], found);
    return found;
}

std::vector<Mistake> review_policy(const Plan& plan, const Policy& policy, const Catalog* catalog) {
    std::vector<Mistake> found;
    for (std::string& text : describe_unmatched(plan, policy)) found.push_back({std::move(text)});
    std::ranges::move(find_mistakes(plan, policy, catalog), std::back_inserter(found));
    return found;
}

bool report_mistakes(const std::vector<Mistake>& mistakes) {
    for (const Mistake& mistake : mistakes) {
        write_all(
            STDERR_FILENO,
            printable(fmt::format("cordon: {}{}\n", mistake.refuses_run ? "" : "warning: ", mistake.text)));
    }
    return std::ranges::none_of(mistakes, &Mistake::refuses_run);
}

json::Array asked_by_rule(const Plan& plan, const Policy& policy) {
    json::Array aliases;
    for (const SinkPlan* sink : plan.sinks()) {
        if (has_rule_for(policy.rules(), cedar::Effect::ask, *sink) ||
            has_rule_for(policy.baseline_rules(), cedar::Effect::ask, *sink))
            aliases.emplace_back(sink->alias);
    }
    return aliases;
}

}  // namespace cordon::gatewayd
