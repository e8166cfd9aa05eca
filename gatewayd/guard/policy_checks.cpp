// What keeps a call from slipping past a rule that was meant for it, each in a function of its own.
// policy.cpp puts them in order. A test build can switch off most of them here, to show what they prevent.
#include <algorithm>
#include <array>

#include "common/sys/mutation.hpp"
#include "common/text/suggest.hpp"
#include "gatewayd/guard/policy.hpp"

namespace cordon::gatewayd {

bool Policy::has_baseline_rules() const {
    return !plan_.baseline.policy.empty() && !MUTATED(baseline_rules);
}

// A server may convert types, ignore the case of a path, or do both. No reading is tried for a permit, so
// none lets more out.
std::vector<Policy::Reading> Policy::other_readings_of(const cedar::PolicySet& rules) {
    const std::array target{cedar::Path{"arguments", "method"}, cedar::Path{"arguments", "path"}};
    Reading any_type{.rules = rules.converting_arguments()};
    Reading any_case{.rules = rules.ignoring_case(target), .is_for_http = true};
    Reading both{.rules = any_case.rules.converting_arguments(), .is_for_http = true};
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
        if (rules.effect(rule) == cedar::Effect::permit) continue;
        const cedar::Vocabulary words = rules.vocabulary(rule);
        const auto& paths = words.context_paths;
        const bool by_value = words.equates_an_argument && !MUTATED(argument_type);
        const bool by_target =
            std::ranges::find_first_of(paths, target) != paths.end() && !MUTATED(path_case);
        if (by_value) any_type.forbids.insert(rule);
        if (by_target) any_case.forbids.insert(rule);
        if (by_value && by_target) both.forbids.insert(rule);
    }
    return {any_type, any_case, both};
}

// A rule that asks whether there is a "path" would miss a "Path" or a "_path" that the server obeys.
bool Policy::is_respelled(const json::Value& value, const cedar::Path& place,
                          const std::set<cedar::Path>& read) {
    if (MUTATED(respelled_key)) return false;
    std::set<std::string_view> exact;
    std::set<std::string> bare;
    for (const cedar::Path& path : read) {
        if (path.size() <= place.size() || !std::equal(place.begin(), place.end(), path.begin())) continue;
        exact.insert(path[place.size()]);
        bare.insert(bare_name(path[place.size()]));
    }
    return !exact.empty() && std::ranges::any_of(value.object(), [&](const json::Member& member) {
        if (!exact.contains(member.key)) return bare.contains(bare_name(member.key));
        cedar::Path below = place;
        below.push_back(member.key);
        return is_respelled(member.value, below, read);
    });
}

// The paths into `arguments` that are read by the rules that can apply to this sink.
const std::set<cedar::Path>& Policy::arguments_read(const SinkPlan& sink) const {
    const auto [known, is_new] = arguments_read_.try_emplace(&sink);
    for (const cedar::PolicySet* rules : {&rules_.all, &baseline_rules_.all}) {
        for (std::size_t rule = 0; is_new && rule < rules->size(); ++rule) {
            if (!rules->may_apply(rule, request_for(sink))) continue;
            for (const cedar::Path& path : rules->vocabulary(rule).context_paths) {
                if (path[0] == "arguments") known->second.insert(path);
            }
        }
    }
    return known->second;
}

// A rule would judge "path" while a server that folds case, as Go's decoder does, obeyed "Path".
bool Policy::is_ambiguous(const json::Value& value) const {
    std::set<std::string> read;
    for (const json::Member& member : value.object()) {
        const std::string key = json::fold_case(member.key);
        if (attributes_.contains(key) && !read.insert(key).second) return true;
        if (is_ambiguous(member.value)) return true;
    }
    return false;  // No rule can reach into the members of a list by name.
}

// Every label of the top rank, since a rule about one of them must not be hidden by another.
std::vector<const Label*> Policy::highest(LabelSet labels) const {
    std::vector<const Label*> top;
    for (std::size_t i = 0; i < plan_.labels.size(); ++i) {
        const Label& label = plan_.labels[i];
        if ((labels >> i & 1) == 0) continue;
        if (!top.empty() && label.rank > top.front()->rank) top.clear();
        if (top.empty() || label.rank == top.front()->rank) top.push_back(&label);
    }
    if (!attributes_.contains("session_max_sensitivity") || MUTATED(top_labels)) top.resize(1);
    return top;
}

}  // namespace cordon::gatewayd
