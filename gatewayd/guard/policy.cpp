#include "gatewayd/guard/policy.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/http/target.hpp"
#include "common/sys/fd.hpp"
#include "common/text/failure.hpp"
#include "common/text/sha256.hpp"

namespace cordon::gatewayd {
namespace {

// Larger arguments are converted again when a rule on the response reads them, so that open calls stay small.
constexpr std::size_t max_kept_values = 10'000;

std::size_t count_values(const json::Value& value) {
    std::size_t count = 1;
    for (const json::Value& item : value.array()) count += count_values(item);
    for (const json::Member& member : value.object()) count += count_values(member.value);
    return count;
}

// "crm.get_user" gives "Crm.getUser".
std::string action_name(std::string_view tool) {
    std::string action;
    bool starts_word = true;
    for (const char c : tool) {
        const bool capitalize = starts_word && c >= 'a' && c <= 'z';
        if (c != '_') action += capitalize ? static_cast<char>(c - 'a' + 'A') : c;
        starts_word = c == '_';
    }
    return action;
}

cedar::Record joined(cedar::Record first, const cedar::Record& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

void load(cedar::PolicySet& rules, const std::string& path, std::string_view text) {
    if (const auto added = rules.add(text); !added)
        reject("{}:{}:{}: {}", path, added.error().line, added.error().column, added.error().message);
}

void keep_stricter(std::optional<Ruling>& kept, Ruling other) {
    if (!kept || other.verdict < kept->verdict) kept = std::move(other);
}

}  // namespace

cedar::Request request_for(const SinkPlan& sink) {
    const std::string name = json::fold_case(sink.name);
    return {{"Agent", "anonymous"}, {"Action", action_name(name)}, {"Resource", name}, {}};
}

Policy::Policy(const Plan& plan) : plan_(plan) {
    for (const auto& [path, text] : plan.baseline.policy) load(baseline_rules_.all, path, text);
    prepare(baseline_rules_);
    if (!plan.policy_files) return;
    Sha256 all;
    for (const std::string& path : *plan.policy_files) {
        const auto text = read_file(AT_FDCWD, path, cedar::max_source_bytes);
        if (!text) reject("{}: {}; a policy file must be readable and at most 1 MiB", path, last_error());
        load(rules_.all, path, *text);
        all.add(*text);
    }
    digest_ = all.hex();
    prepare(rules_);
}

void Policy::prepare(Rules& rules) {
    // Addresses and domains are given in lower case, but a rule or a parameter may spell them in any case.
    rules.all = rules.all.ignoring_case(std::array{cedar::Path{"addresses"}, cedar::Path{"domains"}});
    rules.other_readings = other_readings_of(rules.all);
    for (std::size_t rule = 0; rule < rules.all.size(); ++rule) {
        const cedar::Vocabulary words = rules.all.vocabulary(rule);
        asks_ = asks_ || rules.all.effect(rule) == cedar::Effect::ask;
        takes_all_arguments_ = takes_all_arguments_ || words.takes_all_arguments;
        for (const std::string& name : words.attributes) attributes_.insert(json::fold_case(name));
    }
}

// A conversation or a table that no rule names is often nearly all of a request, and is not made into values.
std::optional<json::Value> Policy::arguments_of(const Sink& sink, const Request& request) const {
    return sink.arguments(request, [this](std::string_view name) {
        return takes_all_arguments_ || attributes_.contains(json::fold_case(name));
    });
}

Ruling Policy::on_call(Question& question, const Request& request) const {
    if (!has_rules()) return {Verdict::allow};
    const auto given = arguments_of(*question.sink, request);
    if (!given) return {Verdict::deny, "(too many values)"};
    if (http::repeats_a_parameter(request.target)) return {Verdict::deny, "(a repeated query parameter)"};
    if (is_ambiguous(*given)) return {Verdict::deny, "(keys differ only in case)"};
    if (is_respelled(*given, {"arguments"}, arguments_read(question.sink->plan())))
        return {Verdict::deny, "(a key is not spelled as the rules spell it)"};
    const cedar::Value arguments = cedar::from_untrusted(*given);
    if (count_values(*given) <= max_kept_values) question.arguments = arguments;

    const SinkPlan& sink = question.sink->plan();
    std::optional<Ruling> ruling;
    for (const Label* top : highest(question.labels | sink.label)) {
        const Context own =
            joined(run_context(question, question.labels), call_context(question, *top, arguments));
        keep_stricter(ruling,
                      decide(question, own, [&] { return response_context(false, question.labels, 0); }));
    }
    // Nobody can be asked once the call has gone, so a rule that would ask about its response asks now.
    if (asks_ && sink.callable && ruling->verdict == Verdict::allow) {
        Ruling later = on_response(question, question.labels | sink.label, 0);
        if (later.verdict == Verdict::ask) return later;
    }
    return *ruling;
}

Ruling Policy::on_response(Question& question, LabelSet labels, std::size_t size) const {
    if (!has_rules()) return {Verdict::allow};
    const bool is_same = question.last_response && question.last_response->first == labels;
    if (is_same && !attributes_.contains("response_size_bytes")) return question.last_response->second;

    const auto arguments = [&] {
        if (question.arguments) return *question.arguments;
        return cedar::from_untrusted(arguments_of(*question.sink, *question.request).value_or(json::Value()));
    };
    const Context own = joined(run_context(question, labels), response_context(true, labels, size));
    std::optional<Ruling> ruling;
    for (const Label* top : highest(labels)) {
        keep_stricter(ruling,
                      decide(question, own, [&] { return call_context(question, *top, arguments()); }));
    }
    return question.last_response.emplace(labels, ruling.value_or(Ruling{})).second;
}

Policy::Context Policy::run_context(const Question& question, LabelSet labels) const {
    cedar::Set names;
    for (std::size_t i = 0; i < plan_.labels.size(); ++i) {
        if ((labels >> i & 1) != 0) names.push_back(cedar::make_string(plan_.labels[i].name));
    }
    cedar::Record parameters;
    for (const auto& [name, value] : plan_.parameters)
        parameters.emplace_back(name, cedar::make_string(value));
    cedar::Record totals;
    for (const auto& [name, sum] : question.totals)
        totals.emplace_back(name, cedar::Value(cedar::Kind::total, sum));
    cedar::Set hidden_arguments;
    for (const std::string& name : question.request->hidden.arguments)
        hidden_arguments.push_back(cedar::make_string(name));
    Context context{
        {"hidden", cedar::Value(std::move(hidden_arguments))},
        {"labels", cedar::Value(std::move(names))},
        {"untrusted", cedar::make_bool(question.untrusted)},
        {"calls", cedar::make_long(question.calls)},
        {"user", cedar::make_string(plan_.account)},
        {"params", cedar::make_record(std::move(parameters))},
        {"totals", cedar::make_record(std::move(totals))},
    };
    if (!plan_.workflow_id.empty())
        context.emplace_back("workflow_id", cedar::make_string(plan_.workflow_id));
    return context;
}

Policy::Context Policy::call_context(const Question& question, const Label& top,
                                     cedar::Value arguments) const {
    const SinkPlan& sink = question.sink->plan();
    Context context{
        {"arguments", std::move(arguments)},
        {"headers", cedar::from_untrusted(question.request->headers)},
        {"baa_covered", cedar::make_bool(!sink.requires_baa)},
        {"server_identity", cedar::make_string(std::string(question.sink->identity()))},
        {"compliance_domain", cedar::make_string(sink.compliance_domain)},
        {"destination_class", cedar::make_string("external")},
        {"session_max_sensitivity", cedar::make_string(top.name)},
        {"attestation_platform", cedar::make_string("software-only")},
    };
    if (!question.addresses) return context;
    cedar::Set addresses;
    cedar::Set domains;
    for (const std::string& address : *question.addresses) {
        addresses.push_back(cedar::make_string(address));
        domains.push_back(cedar::make_string(address.substr(address.find('@') + 1)));
    }
    context.emplace_back("addresses", cedar::Value(std::move(addresses)));
    context.emplace_back("domains", cedar::Value(std::move(domains)));
    return context;
}

Policy::Context Policy::response_context(bool egress, LabelSet labels, std::size_t size) const {
    return {
        {"egress", cedar::make_bool(egress)},
        {"sensitivity_level", cedar::make_long(highest(labels).at(0)->rank)},
        {"injection_events", cedar::make_long(0)},
        {"reset_count", cedar::make_long(0)},
        {"response_size_bytes", cedar::make_long(static_cast<std::int64_t>(size))},
    };
}

// The stricter of the two sets' rulings holds. Where they agree on more than "allow", the baseline's is
// named, since changing the configuration would not help.
Ruling Policy::decide(const Question& question, const Context& own,
                      const std::function<Context()>& other) const {
    Ruling ours = plan_.policy_files ? decide_by(rules_, question, own, other) : Ruling{Verdict::allow};
    if (!has_baseline_rules()) return ours;
    const Ruling theirs = decide_by(baseline_rules_, question, own, other);
    if (theirs.verdict == Verdict::allow || theirs.verdict > ours.verdict) return ours;
    return {theirs.verdict, "baseline: " + theirs.rule};
}

// The rules are evaluated for a call and again for its response, each time with a context of its own.
// Policies that were written for the cMCP gateway read attributes of the other context without testing for
// them, and count on the error being skipped. Such a rule is tried again with both contexts. It can then
// forbid, and an error that remains denies, but it permits nothing.
Ruling Policy::decide_by(const Rules& both, const Question& question, const Context& own,
                         const std::function<Context()>& other) const {
    const cedar::PolicySet& rules = both.all;
    cedar::Request request = request_for(question.sink->plan());
    const bool is_http = !question.request->target.empty();
    request.context = cedar::make_record(own);
    std::optional<cedar::Request> with_both;
    const auto applies_in = [&](const cedar::PolicySet& reading, std::size_t rule) -> std::optional<bool> {
        if (const auto applies = rule_applies(reading, rule, request)) return applies;
        if (!with_both) with_both.emplace(request).context = cedar::make_record(joined(own, other()));
        const auto applies = rule_applies(reading, rule, *with_both);
        if (applies && rules.effect(rule) == cedar::Effect::permit) return false;
        return applies;
    };
    std::optional<std::size_t> permit;
    std::optional<std::size_t> ask;
    for (std::size_t rule = 0; rule < rules.size(); ++rule) {
        std::optional<bool> applies = applies_in(rules, rule);
        for (const Reading& reading : both.other_readings) {
            const bool is_relevant = reading.forbids.contains(rule) && (is_http || !reading.is_for_http);
            if (applies == false && is_relevant) applies = applies_in(reading.rules, rule);
        }
        if (!applies) return {Verdict::deny, "(error) " + rules.name(rule)};
        if (!*applies) continue;
        const cedar::Effect effect = rules.effect(rule);
        if (effect == cedar::Effect::forbid) return {Verdict::deny, rules.name(rule)};
        if (effect == cedar::Effect::ask && !ask) ask = rule;
        if (effect == cedar::Effect::permit && !permit) permit = rule;
    }
    if (!permit) return {Verdict::deny, "(no permit)"};
    if (ask) return {Verdict::ask, rules.name(*ask)};
    return {Verdict::allow, rules.name(*permit)};
}

}  // namespace cordon::gatewayd
