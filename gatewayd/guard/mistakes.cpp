#include "gatewayd/guard/mistakes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/sys/fd.hpp"
#include "common/text/printable.hpp"
#include "common/text/suggest.hpp"

namespace cordon::gatewayd {
namespace {

using Path = std::vector<std::string>;

Words context_attributes(const Plan& plan) {
    Words known{"arguments",
                "headers",
                "baa_covered",
                "server_identity",
                "compliance_domain",
                "destination_class",
                "session_max_sensitivity",
                "attestation_platform",
                "egress",
                "sensitivity_level",
                "injection_events",
                "reset_count",
                "response_size_bytes",
                "labels",
                "untrusted",
                "calls",
                "user",
                "params",
                "totals"};
    if (!plan.workflow_id.empty()) known.emplace_back("workflow_id");
    return known;
}

// The names that the schemas of these tools have below `path`'s first names, at the first one that none has.
// Nothing if some schema has the whole path, or does not say what may be there.
std::optional<std::pair<std::size_t, Words>> find_missing(std::vector<const json::Value*> schemas,
                                                          const Path& path) {
    for (std::size_t level = 1; level < path.size() && !schemas.empty(); ++level) {
        Words known;
        std::vector<const json::Value*> below;
        for (const json::Value* schema : schemas) {
            const json::Value& properties = (*schema)["properties"];
            if (!properties.is_object()) return std::nullopt;
            for (const json::Member& property : properties.object()) known.emplace_back(property.key);
            if (const json::Value* found = properties.find(path[level])) below.push_back(found);
        }
        if (below.empty()) return std::pair(level, known);
        schemas = std::move(below);
    }
    return std::nullopt;
}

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

class RuleCheck {
public:
    RuleCheck(const Plan& plan, const Policy& policy, const Catalog* catalog, std::size_t rule)
        : plan_(plan) {
        for (const SinkPlan* sink : plan.sinks()) {
            if (policy.rules().may_apply(rule, request_for(*sink))) sinks_.push_back(sink);
        }
        // A tool that is not pinned may have any argument. Other sinks count only for a rule on no tool.
        static const json::Value unknown;
        for (std::size_t i = 0; i < plan.tools.size(); ++i) {
            if (std::ranges::count(sinks_, &plan.tools[i].sink) == 0) continue;
            const bool is_unknown = catalog == nullptr || plan.tools[i].definition.empty();
            schemas_.push_back(is_unknown ? &unknown : &catalog->definition(i)["inputSchema"]);
        }
        on_tools_alone_ = schemas_.size() == sinks_.size();
    }

    // What is wrong with a path into the context, if anything.
    [[nodiscard]] std::optional<std::string> doubt(const Path& path) const {
        if (auto missing = lacks(context_attributes(plan_), path[0], "the context")) return missing;
        if (path.size() == 1) return std::nullopt;
        Words known;
        if (path[0] == "params") {
            for (const Parameter& parameter : plan_.parameters) known.emplace_back(parameter.name);
            return lacks(known, path[1], "policy.params");
        }
        if (path[0] == "totals") {
            for (const SinkPlan* sink : sinks_)
                known.insert(known.end(), sink->sums.begin(), sink->sums.end());
            return lacks(known, path[1], "the `sum` of its sinks");
        }
        if (path[0] != "arguments" || (!on_tools_alone_ && is_other_sinks_argument(path[1])))
            return std::nullopt;
        const auto missing = find_missing(schemas_, path);
        if (!missing) return std::nullopt;
        return lacks(missing->second, path[missing->first], "the pinned schema of its tools");
    }

private:
    static std::optional<std::string> lacks(const Words& known, const std::string& name,
                                            std::string_view where) {
        if (std::ranges::count(known, name) != 0) return std::nullopt;
        return fmt::format("reads \"{}\", which {} does not have; {}", name, where, suggest(name, known));
    }

    [[nodiscard]] static bool is_other_sinks_argument(std::string_view name) {
        const Words others{"text", "paths", "method", "path", "query", "body", "model", "messages", "input"};
        return std::ranges::count(others, name) != 0;
    }

    const Plan& plan_;
    std::vector<const SinkPlan*> sinks_;  // Those that the rule can apply to.
    std::vector<const json::Value*> schemas_;
    bool on_tools_alone_ = false;
};

}  // namespace

std::vector<std::string> doubt_names(const Plan& plan, const Policy& policy) {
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

std::vector<std::string> doubt_attributes(const Plan& plan, const Policy& policy, const Catalog* catalog) {
    std::vector<std::string> found;
    const cedar::PolicySet& rules = policy.rules();
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
        std::set<std::string> doubts;
        if (rules.effect(rule) == cedar::Effect::ask && !plan.approvals) {
            doubts.insert("has @approval, and denies because nobody can be asked; add [approvals]");
        }
        const Words types{"Agent", "Action", "Resource"};
        for (const cedar::EntityId& entity : rules.vocabulary(rule).entities) {
            if (std::ranges::count(types, entity.type) != 0) continue;
            doubts.insert(fmt::format("names the type \"{}\", which no request has; {}", entity.type,
                                      suggest(entity.type, types)));
        }
        const RuleCheck check(plan, policy, catalog, rule);
        for (const Path& path : rules.vocabulary(rule).context_paths) {
            if (auto doubt = check.doubt(path)) doubts.insert(std::move(*doubt));
        }
        for (const std::string& doubt : doubts)
            found.push_back(fmt::format("rule {} {}", rules.name(rule), doubt));
    }
    return found;
}

std::vector<Mistake> find_mistakes(const Plan& plan, const Policy& policy, const Catalog* catalog) {
    std::vector<Mistake> found;
    for (std::string& text : doubt_attributes(plan, policy, catalog)) found.push_back({std::move(text)});
    return found;
}

std::vector<Mistake> review_policy(const Plan& plan, const Policy& policy, const Catalog* catalog) {
    std::vector<Mistake> found;
    for (std::string& text : doubt_names(plan, policy)) found.push_back({std::move(text)});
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
