// What makes a run untrusted, and what such a run can still do with nobody asked.
#include <fmt/ranges.h>

#include <algorithm>

#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {
namespace {

std::vector<std::string> sources_of_distrust(const Plan& plan) {
    std::vector<std::string> sources;
    sources.reserve(plan.untrusted_sources.size());
    for (const std::string& source : plan.untrusted_sources)
        sources.push_back("its " + source + ", from the start");
    for (const SinkPlan* sink : plan.sinks()) {
        if (!sink->callable || sink->trusted) continue;
        if (!sink->hiding) sources.push_back("a response of " + sink->alias);
        if (sink->hiding && plan.reveal) sources.push_back("revealing a value of " + sink->alias);
    }
    for (const Tool& tool : plan.tools) {
        if (info(tool.offer).defined && tool.definition.empty() && !tool.sink.trusted)
            sources.push_back("the unpinned definition of " + tool.sink.alias);
    }
    return sources;
}

}  // namespace

void describe_trust(const Config& config, const Rehearsal& found, Checklist& list) {
    const Plan& plan = config.plan;
    const std::vector<std::string> sources = sources_of_distrust(plan);
    if (sources.empty()) return list.pass("trust", "every source is declared trusted");
    list.pass("trust", fmt::format("a run turns untrusted by {}", fmt::join(sources, "; ")));

    LabelSet possible = plan.input_label;
    for (const SinkPlan* sink : plan.sinks()) possible |= sink->label;
    constexpr LabelSet public_label = 1;
    for (const SinkPlan* sink : plan.sinks()) {
        // A model without hosted features only answers the agent.
        const auto is_this = [sink](const Model& model) { return &model.sink == sink; };
        const bool only_answers = sink->trusted && std::ranges::any_of(plan.models, is_this);
        if (std::ranges::count(plan.own_tools(), sink) != 0) continue;
        const bool usable = admits(sink->ceiling, plan.input_label);
        if (!sink->callable || only_answers || !usable || sink->approval != Approval::never) continue;
        if (std::ranges::count(found.found["asked"].array(), sink->alias, &json::Value::string) != 0) {
            list.pass("trust in " + sink->alias,
                      "a person is asked only where a rule with @approval applies");
            continue;
        }
        const std::string private_data = plan.names(possible & sink->ceiling & ~public_label);
        list.warn(
            "trust in " + sink->alias,
            fmt::format("an untrusted run can call it{} with nobody asked{}; set approval = \"if-untrusted\"",
                        private_data.empty() ? "" : " and send it " + private_data + " data",
                        plan.policy_files ? ", as far as the policy allows" : ""));
    }
}

}  // namespace cordon::inspector
