#include "gatewayd/guard/policy.hpp"

#include <fcntl.h>

#include <algorithm>
#include <bit>

#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"

namespace cordon::gatewayd {

namespace {

// Cedar sorts what it is given. Many more values could keep gatewayd from its heartbeat.
constexpr std::size_t max_values = 250'000;

std::size_t count_values(const json::Value& value) {
    std::size_t count = 1;
    for (const json::Value& item : value.array()) count += count_values(item);
    for (const json::Member& member : value.object()) count += count_values(member.value);
    return count;
}

cedar::Request request_for(const SinkPlan& sink) {
    const std::string name = json::fold_case(sink.name);
    return {{"Agent", "anonymous"}, {"Action", action_name(name)}, {"Resource", name}, {}};
}

}  // namespace

Policy::Policy(const Plan& plan) : plan_(plan) {
    if (!plan.policy_files) return;
    Sha256 all;
    for (const std::string& path : *plan.policy_files) {
        const auto text = read_file(AT_FDCWD, path, cedar::max_source_bytes);
        if (!text) reject("{}: {}; a policy file must be readable and at most 1 MiB", path, last_error());
        if (const auto added = rules_.add(*text); !added) {
            reject("{}:{}:{}: {}", path, added.error().line, added.error().column, added.error().message);
        }
        all.add(*text);
    }
    digest_ = all.hex();
    for (const std::string& name : rules_.vocabulary().attributes) attributes_.insert(json::fold_case(name));
}

// A rule would judge "path" while a server that folds case, as Go's decoder does, obeyed "Path".
bool Policy::is_ambiguous(const json::Value& value) const {
    std::set<std::string> read;
    for (const json::Member& member : value.object()) {
        const std::string key = json::fold_case(member.key);
        if ((attributes_.contains(key) && !read.insert(key).second) || is_ambiguous(member.value))
            return true;
    }
    return false;  // No rule can reach into the members of a list by name.
}

std::vector<std::string> Policy::doubts() const {
    std::vector<std::string> found;
    if (!plan_.policy_files) return found;
    std::set<std::string> named;
    for (const cedar::EntityId& entity : rules_.vocabulary().entities) {
        if (entity.type == "Resource" || entity.type == "Action")
            named.insert(entity.type + "::" + json::dump(entity.id));
    }
    for (const SinkPlan* sink : plan_.sinks()) {
        const cedar::Request request = request_for(*sink);
        named.erase("Resource::" + json::dump(request.resource.id));
        named.erase("Action::" + json::dump(request.action.id));
        if (rules_.may_permit(request)) continue;
        found.push_back(fmt::format("{} can never be used: no permit covers Resource::\"{}\"", sink->alias,
                                    request.resource.id));
    }
    for (const std::string& entity : named) {
        found.push_back(entity + " matches no sink; Cedar sees a tool's name in lower case, not its alias");
    }
    return found;
}

Ruling Policy::on_call(Question& question, const SinkPlan& sink, std::string_view server, LabelSet labels,
                       const json::Value& arguments) const {
    if (!plan_.policy_files) return {};
    if (count_values(arguments) > max_values) return {false, "(too many values)"};
    if (is_ambiguous(arguments)) return {false, "(keys differ only in case)"};
    question.request = request_for(sink);
    question.call_context = {
        {"arguments", cedar::from_untrusted(arguments)},
        {"baa_covered", cedar::make_bool(!sink.requires_baa)},
        {"server_identity", cedar::make_string(std::string(server))},
        {"compliance_domain", cedar::make_string(sink.compliance_domain)},
        {"destination_class", cedar::make_string("external")},
        {"session_max_sensitivity", cedar::make_string(highest(labels | sink.label).name)},
        {"attestation_platform", cedar::make_string("software-only")},
    };
    return decide(question.request, question.call_context, response_context(false, labels, 0));
}

Ruling Policy::on_response(Question& question, LabelSet labels, std::size_t size) const {
    if (!plan_.policy_files) return {};
    return decide(question.request, response_context(true, labels, size), question.call_context);
}

Policy::Context Policy::response_context(bool egress, LabelSet labels, std::size_t size) const {
    return {
        {"egress", cedar::make_bool(egress)},
        {"sensitivity_level", cedar::make_long(highest(labels).rank)},
        {"injection_events", cedar::make_long(0)},
        {"reset_count", cedar::make_long(0)},
        {"response_size_bytes", cedar::make_long(static_cast<std::int64_t>(size))},
    };
}

Ruling Policy::decide(cedar::Request& request, Context own, const Context& other) const {
    if (!plan_.workflow_id.empty()) own.emplace_back("workflow_id", cedar::make_string(plan_.workflow_id));
    request.context = cedar::make_record(own);
    const cedar::Decision decision = rules_.decide(request);
    if (!decision.errors.empty()) {
        // cMCP's policies read, unguarded, attributes that only the other evaluation has, and count on
        // the error being skipped. With both sets present a rule can still deny, and an error that
        // remains does, but nothing more is permitted.
        own.insert(own.end(), other.begin(), other.end());
        request.context = cedar::make_record(std::move(own));
        const cedar::Decision again = rules_.decide(request);
        for (const std::size_t rule : decision.errors) {
            if (std::ranges::binary_search(again.errors, rule))
                return {false, "(error) " + rules_.name(rule)};
            if (!again.allowed && std::ranges::binary_search(again.reasons, rule))
                return {false, rules_.name(rule)};
        }
    }
    return {decision.allowed,
            decision.reasons.empty() ? "(no permit)" : rules_.name(decision.reasons.front())};
}

// Among equal ranks the input's label wins, then the first in the table.
const Label& Policy::highest(LabelSet labels) const {
    const Label* best = &plan_.labels.at(std::countr_zero(plan_.input_label));
    for (std::size_t i = 0; i < plan_.labels.size(); ++i) {
        if ((labels >> i & 1) != 0 && plan_.labels[i].rank > best->rank) best = &plan_.labels[i];
    }
    return *best;
}

std::string action_name(std::string_view tool) {
    std::string action;
    bool first = true;
    for (const char c : tool) {
        if (c != '_') action += first && c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
        first = c == '_';
    }
    return action;
}

}  // namespace cordon::gatewayd
