// Which labels can reach which sinks.
#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {

void describe_flows(const Config& config, Checklist& list) {
    const Plan& plan = config.plan;
    const std::vector<const SinkPlan*> sinks = plan.sinks();
    LabelSet possible = plan.input_label;
    for (const SinkPlan* sink : sinks)
        possible |= admits(sink->ceiling | sink->asked_ceiling, plan.input_label) ? sink->label : 0;
    for (const Model& model : plan.models) {
        if (model.allow.empty()) list.warn("sink " + model.sink.alias, "can never be used: `allow` is empty");
    }

    for (const SinkPlan* sink : sinks) {
        const std::string name = "sink " + sink->alias;
        // A call is denied unless the transcript could keep both it and its response.
        const LabelSet kept = plan.transcript ? plan.transcript->ceiling : ~LabelSet{0};
        const LabelSet least = plan.input_label | sink->label;
        const LabelSet highest = sink->ceiling | sink->asked_ceiling;
        const LabelSet shown = sink->hiding ? sink->hiding->show_label : sink->label;
        const bool reachable = admits(highest, plan.input_label);
        const bool usable = reachable && admits(kept, least);
        const std::string reach = plan.names(possible & sink->ceiling & kept);
        const std::string barred = plan.names(possible & ~(highest & kept));
        const std::string asked = plan.names(possible & highest & ~sink->ceiling & kept);
        list.flows.emplace_back(json::Object{
            {"sink", sink->alias}, {"usable", usable}, {"admits", reach}, {"closed_by", barred}});
        if (!reachable) {
            list.warn(name,
                      fmt::format("can never be used: its ceiling does not admit the input, which is {}",
                                  plan.names(plan.input_label)));
        } else if (!usable) {
            list.warn(name,
                      "can never be used: transcript.ceiling does not admit " + plan.names(least & ~kept));
        } else if (shown != 0 && !admits(plan.response_ceiling, shown | plan.input_label)) {
            list.warn(name, "its responses are always withheld: raise labels.response_ceiling");
        } else {
            list.pass(name, (reach.empty() ? "reached by nothing" : "reached by " + reach) +
                                (asked.empty() ? "" : "; a person is asked once the run holds " + asked) +
                                (barred.empty() ? "" : "; closed once the run holds " + barred));
        }
    }
    if (!plan.result) list.warn("sink result", "there is no [result], so the run releases nothing on stdout");
}

}  // namespace cordon::inspector
