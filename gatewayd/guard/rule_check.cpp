#include "gatewayd/guard/rule_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text/suggest.hpp"

namespace cordon::gatewayd {
namespace {

using cedar::Path;

const Words entity_types{"Agent", "Action", "Resource"};
// Those of the sinks that are not tools, and so have no schema.
const Words other_arguments{"text", "paths", "method", "path", "query", "body", "model", "messages", "input"};
const Words never_text{"untrusted", "baa_covered",       "egress",
                       "calls",     "sensitivity_level", "response_size_bytes"};

Words context_attributes(const Plan& plan) {
    Words known{"arguments",
                "headers",
                "addresses",
                "domains",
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
                "hidden",
                "calls",
                "user",
                "params",
                "totals"};
    if (!plan.workflow_id.empty()) known.emplace_back("workflow_id");
    return known;
}

bool has(const Words& words, std::string_view word) {
    return std::ranges::count(words, word) != 0;
}

// What people call a sink: its name, its alias, and a tool's name as its server's clients show it.
std::vector<std::string> spellings_of(const Plan& plan, const SinkPlan& sink) {
    std::vector<std::string> spellings{sink.name, sink.alias, sink.name.substr(sink.name.rfind('.') + 1)};
    for (const Tool& tool : plan.tools) {
        if (&tool.sink != &sink) continue;
        const std::string& server = plan.servers.at(tool.server).name;
        spellings.insert(spellings.end(),
                         {server + sink.name, "mcp" + server + sink.name, "mcpcordon" + sink.alias});
    }
    return spellings;
}

// The members that a schema names, with those of its parts, and of what it refers to in one step.
void gather_properties(const json::Value& root, const json::Value& schema, bool follow,
                       std::vector<const json::Member*>& found) {
    for (const json::Member& property : schema["properties"].object()) found.push_back(&property);
    for (const char* keyword : {"allOf", "anyOf", "oneOf"}) {
        for (const json::Value& part : schema[keyword].array()) gather_properties(root, part, follow, found);
    }
    const std::string_view reference = schema["$ref"].string();
    if (!follow || reference.empty()) return;
    for (const char* place : {"$defs", "definitions"})
        gather_properties(root, root[place][reference.substr(reference.rfind('/') + 1)], false, found);
}

class RuleCheck {
public:
    RuleCheck(const Plan& plan, const cedar::PolicySet& rules, std::size_t rule, const Schemas& schemas,
              bool shared)
        : plan_(plan), rules_(rules), rule_(rule), schemas_(schemas), shared_(shared) {
        for (const SinkPlan* sink : plan.sinks()) {
            const cedar::Request request = request_for(*sink);
            if (rules.may_apply(rule, request)) sinks_.push_back(sink);
            if (rules.singles_out(rule, request)) singled_out_.push_back(sink);
        }
        for (std::size_t i = 0; i < plan.tools.size(); ++i) {
            if (std::ranges::count(sinks_, &plan.tools[i].sink) != 0) tools_.push_back(i);
        }
    }

    std::vector<Mistake> run() {
        const cedar::Vocabulary words = rules_.vocabulary(rule_);
        if (rules_.effect(rule_) == cedar::Effect::ask && !plan_.approvals)
            note(false, "has @approval, and denies because nobody can be asked; add [approvals]");
        for (const std::string& type : words.types) check_type(type);
        for (const cedar::EntityId& entity : words.entities) check_entity(entity);
        for (const auto& [type, value] : words.parts) check_part(type, value);
        if (words.reads_entity_data) note_entity_data();
        check_scope();
        for (const Path& path : words.context_paths) check_path(path);
        for (const auto& [path, text] : words.strings) check_string(path, text);
        for (const auto& [path, end] : words.patterns) {
            if (path.size() < 2 || path[0] != "arguments" || !end.starts_with('@')) continue;
            note(false,
                 fmt::format("matches \"{}\" as one text, and so sees only the last of several addresses; "
                             "list it in the sink's `addresses`, and use context.domains",
                             path.back()));
        }
        std::vector<Mistake> mistakes;
        mistakes.reserve(found_.size());
        for (const auto& [text, refuses] : found_)
            mistakes.push_back({fmt::format("rule {} {}", rules_.name(rule_), text), refuses});
        return mistakes;
    }

private:
    // A permit that matches nothing lets nothing out.
    void note(bool meant_for_this_run, const std::string& text) {
        found_[text] |= meant_for_this_run && rules_.effect(rule_) != cedar::Effect::permit;
    }

    [[nodiscard]] bool is_near(std::string_view name, std::string_view known) const {
        return is_near_spelling(name, known, shared_ ? 0 : 1);
    }

    [[nodiscard]] bool is_near_any(std::string_view name, const Words& known) const {
        return std::ranges::any_of(known, [&](std::string_view each) { return is_near(name, each); });
    }

    // The sink that is spelled the same but for case and punctuation comes before one that is a letter off.
    [[nodiscard]] const SinkPlan* sink_near(std::string_view name) const {
        const SinkPlan* near = nullptr;
        for (const SinkPlan* sink : plan_.sinks()) {
            for (const std::string& spelling : spellings_of(plan_, *sink)) {
                if (is_near_spelling(name, spelling, 0)) return sink;
                if (is_near(name, spelling)) near = sink;
            }
        }
        return near;
    }

    // No configuration has another principal or type, so a rule that needs one is no other configuration's.
    [[nodiscard]] bool holds_nowhere() const { return sinks_.empty() && !shared_; }

    void check_type(const std::string& type, bool names_a_sink = false) {
        if (has(entity_types, type)) return;
        const std::string last = type.substr(type.rfind(':') + 1);
        const bool is_near_type = is_near_any(last, entity_types);
        note(names_a_sink || is_near_type || holds_nowhere(),
             fmt::format("names the type \"{}\", which no request has; {}", type,
                         is_near_type ? suggest(last, entity_types)
                                      : "a sink is Resource::\"NAME\", and the account is context.user"));
    }

    void check_entity(const cedar::EntityId& entity) {
        const std::string written = entity.type + "::" + json::dump(entity.id);
        if (entity.type == "Agent") {
            if (entity.id == "anonymous") return;
            return note(
                is_near(entity.id, "anonymous") || holds_nowhere(),
                fmt::format(
                    "names {}, but the principal is always Agent::\"anonymous\"; the account is context.user",
                    written));
        }
        for (const SinkPlan* sink : plan_.sinks()) {
            const cedar::Request request = request_for(*sink);
            if (entity == request.action || entity == request.resource) return;
        }
        const SinkPlan* meant = sink_near(entity.id);
        if (!has(entity_types, entity.type)) return check_type(entity.type, meant != nullptr);
        if (meant == nullptr) return check_server_name(entity.id, written);
        const cedar::Request request = request_for(*meant);
        const cedar::EntityId& right = entity.type == "Action" ? request.action : request.resource;
        const bool may_be_another = !is_near_spelling(entity.id, meant->name, 0) && !shared_;
        note(true, fmt::format("names {}, which matches no sink; for {}, write {}::{}{}", written,
                               meant->alias, right.type, json::dump(right.id),
                               may_be_another ? ", or mark the rule @shared if it is for another tool" : ""));
    }

    void check_server_name(const std::string& name, const std::string& written) {
        for (const Server& server : plan_.servers) {
            if (shared_ || !is_near_spelling(name, server.name, 0)) continue;
            note(true,
                 fmt::format("names {}, but {} is a server and no sink; name its tools, compare "
                             "context.server_identity, or mark the rule @shared if it is for another tool",
                             written, server.name));
        }
    }

    // Values of different types are never equal, and that is no error.
    void check_part(const std::string& type, const cedar::Value& value) {
        const bool is_entity = value.is(cedar::Kind::entity);
        if (is_entity && (value.entity().type == type || !has(entity_types, value.entity().type))) return;
        note(true, fmt::format("compares the {} with a value that it can never be; write {}::\"NAME\"",
                               type == "Agent" ? "principal" : json::fold_case(type), type));
    }

    void note_entity_data() {
        note(!shared_,
             "reads an attribute or a tag of the principal, action or resource, which have none; compare the "
             "resource with Resource::\"NAME\", or read the context");
    }

    void check_scope() {
        if (!sinks_.empty() || singled_out_.empty()) return;
        const cedar::Request request = request_for(*singled_out_[0]);
        note(true, fmt::format("names {}, and can never apply to it; its calls are Agent::\"anonymous\", "
                               "Action::{} and Resource::{}",
                               singled_out_[0]->alias, json::dump(request.action.id),
                               json::dump(request.resource.id)));
    }

    void expect(const Words& known, const std::string& name, std::string_view where,
                bool surely_meant = false) {
        if (has(known, name)) return;
        note(surely_meant || is_near_any(name, known),
             fmt::format("reads \"{}\", which {} does not have; {}", name, where, suggest(name, known)));
    }

    void check_path(const Path& path) {
        const Words attributes = context_attributes(plan_);
        // Every configuration has the same attributes, so a wider miss is still a misspelling.
        const bool is_close = std::ranges::any_of(attributes, [&](std::string_view each) {
            return is_near_spelling(path[0], each, 2) || (path[0].size() > 2 && each.starts_with(path[0]));
        });
        expect(attributes, path[0], "the context", is_close || path[0] == "args" || is_argument(path[0]));
        if (path[0] == "addresses" || path[0] == "domains") check_addresses(path[0]);
        if (path.size() == 1) return;
        Words known;
        if (path[0] == "params") {
            for (const Parameter& parameter : plan_.parameters) known.emplace_back(parameter.name);
            expect(known, path[1], "policy.params");
        } else if (path[0] == "totals") {
            for (const SinkPlan* sink : sinks_)
                known.insert(known.end(), sink->sums.begin(), sink->sums.end());
            expect(known, path[1], "the `sum` of its sinks", !singled_out_.empty() || is_argument(path[1]));
        } else if (path[0] == "headers" && !sinks_.empty()) {
            std::string name = json::fold_case(path[1]);
            std::ranges::replace(name, '_', '-');
            if (name != path[1])
                note(true, fmt::format("reads the header \"{}\"; write \"{}\"", path[1], name));
        } else if (path[0] == "arguments") {
            check_argument(path);
        }
    }

    void check_addresses(const std::string& attribute) {
        const auto lacks_them = [](const SinkPlan* sink) { return sink->addresses.empty(); };
        const auto lacking = std::ranges::find_if(singled_out_, lacks_them);
        if (lacking == singled_out_.end() && (sinks_.empty() || !std::ranges::all_of(sinks_, lacks_them)))
            return;
        const bool named = lacking != singled_out_.end();
        note(named || is_argument("to"),
             fmt::format(R"(reads "{}", which {}; add addresses = ["to"] to the sink)", attribute,
                         named ? (*lacking)->alias + " does not have" : "none of its sinks has"));
    }

    [[nodiscard]] const json::Value& schema_of(std::size_t tool) const {
        static const json::Value unknown;
        return tool < schemas_.size() ? schemas_[tool] : unknown;
    }

    [[nodiscard]] bool is_argument(const std::string& name) const {
        return std::ranges::any_of(
            tools_, [&](std::size_t tool) { return schema_of(tool)["properties"].find(name) != nullptr; });
    }

    // Follows the path through the schemas of the rule's tools, for as long as one of them has it.
    void check_argument(const Path& path) {
        const bool on_others = sinks_.size() > tools_.size();
        if (on_others && has(other_arguments, path[1])) return;
        std::vector<std::pair<std::size_t, const json::Value*>> places;
        places.reserve(tools_.size());
        for (const std::size_t tool : tools_) places.emplace_back(tool, &schema_of(tool));
        for (std::size_t level = 1; level < path.size(); ++level) {
            Words known = level == 1 && tools_.empty() && on_others ? other_arguments : Words();
            bool all_pinned = !places.empty();
            for (const auto& [tool, schema] : std::exchange(places, {})) {
                std::vector<const json::Member*> properties;
                gather_properties(schema_of(tool), *schema, true, properties);
                all_pinned = all_pinned && !properties.empty() && !plan_.tools[tool].definition.empty();
                for (const json::Member* property : properties) {
                    known.emplace_back(property->key);
                    if (property->key == path[level]) places.emplace_back(tool, &property->value);
                }
            }
            if (!places.empty()) continue;
            if (all_pinned || is_near_any(path[level], known))
                expect(known, path[level],
                       all_pinned ? "the pinned schema of its tools" : "its sinks' schema");
            return;
        }
    }

    // The attributes whose values all come from the configuration.
    void check_string(const Path& path, const std::string& text) {
        if (path.size() == 1 && has(never_text, path[0]))
            return note(true, fmt::format("compares {} with a string, which it never is; remove the quotes",
                                          path[0]));
        Words known;
        if (path == Path{"labels"} || path == Path{"session_max_sensitivity"}) {
            for (const Label& label : plan_.labels) known.emplace_back(label.name);
        } else if (path == Path{"compliance_domain"}) {
            for (const SinkPlan* sink : plan_.sinks()) known.emplace_back(sink->compliance_domain);
        } else if (path == Path{"server_identity"}) {
            for (const Server& server : plan_.servers) {
                if (!server.endpoint) known.emplace_back(server.name);
            }
            for (const Endpoint* endpoint : plan_.endpoints()) known.emplace_back(endpoint->url);
        }
        if (has(known, text) || !is_near_any(text, known)) return;
        note(true, fmt::format("compares {} with \"{}\", which it never is; {}", path[0], text,
                               suggest(text, known)));
    }

    const Plan& plan_;
    const cedar::PolicySet& rules_;
    std::size_t rule_;
    const Schemas& schemas_;
    bool shared_;
    std::vector<const SinkPlan*> sinks_;        // Those that the rule can apply to.
    std::vector<const SinkPlan*> singled_out_;  // Those that it asks for by name.
    std::vector<std::size_t> tools_;            // Of `sinks_`, in Plan::tools.
    std::map<std::string, bool> found_;
};

}  // namespace

std::vector<Mistake> check_rule(const Plan& plan, const cedar::PolicySet& rules, std::size_t rule,
                                const Schemas& schemas, bool shared) {
    return RuleCheck(plan, rules, rule, schemas, shared).run();
}

}  // namespace cordon::gatewayd
