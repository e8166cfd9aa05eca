// Fuzzes the Cedar parser and evaluator. The input is policy text, then optionally a NUL and a JSON
// context. Text that does not parse as policies is tried as a condition, so evaluation is reached early.
#include "gatewayd/guard/cedar/cedar.hpp"

#include <algorithm>
#include <utility>

#include "gatewayd/guard/addresses.hpp"
#include "gatewayd/mcp/closed_schema.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/unit/cedar/entity_json.hpp"

namespace cordon::fuzz {
namespace {

const cedar::Entities& fuzz_entities() {
    static const auto entities = cedar::load_entities(*json::parse(R"([
        {"uid": {"type": "U", "id": "a"}, "parents": [{"type": "G", "id": "a"}], "tags": {"a": 1},
         "attrs": {"a": {"__entity": {"type": "U", "id": "a"}}, "b": [1, "a"]}},
        {"uid": {"type": "G", "id": "a"}, "parents": [{"type": "U", "id": "a"}]}])"))
                                     .value();
    return entities;
}

void check_cedar(std::string_view input) {
    const std::string_view source = input.substr(0, input.find('\0'));

    cedar::PolicySet policies;
    if (const auto added = policies.add(source); !added) {
        const cedar::SyntaxError& error = added.error();
        HOLDS(policies.size() == 0 && error.line >= 1 && error.column >= 1 && !error.message.empty());
        if (!policies.add("permit(principal, action, resource) when {" + std::string(source) + "};")) return;
    }

    const auto context = json::parse(input.substr(std::min(source.size() + 1, input.size())));
    const cedar::Request request{
        {"U", "a"}, {"Action", "a"}, {"R", "a"}, context ? cedar::from_untrusted(*context) : cedar::Value()};
    const cedar::Decision decision = policies.decide(request, fuzz_entities());
    HOLDS(!decision.allowed || !decision.reasons.empty());
    for (const std::size_t index : decision.reasons) {
        HOLDS(!policies.name(index).empty() && !std::ranges::binary_search(decision.errors, index));
    }
}

Seeds cedar_seeds() {
    return {
        R"(@id("a") permit(principal is U in G::"a", action in [Action::"a"], resource == R::"a") unless { false };)",
        R"(forbid(principal, action, resource) when { if principal has a.b then principal.b.contains(1) else 2 * -3 < 4 };)",
        R"(ip("10.0.0.1/8").isInRange(ip("::1")) || decimal("1.25").lessThan(decimal("-0.5")) || "a\u{e9}" like "a*\*")",
        R"(datetime("2024-02-29T01:02:03.004+0530").offset(duration("1d2h3m4s5ms")).toTime().toHours() >= 1)",
        R"(principal.hasTag("a") && [principal.getTag("a"), {b: 1}].containsAny([1]) && ![].isEmpty())",
        std::string(R"(context.a[ "b" ] + 9223372036854775807 != 0)") + '\0' +
            R"({"a":{"b":1,"c":[1.5,null,"x"]}})"};
}

const Target cedar_target("cedar", check_cedar, cedar_seeds);

// What the guard reads in a call's arguments before Cedar does.

// A server that cuts the text at any punctuation finds no recipient that the guard has not.
void check_addresses(std::string_view input) {
    const auto found = gatewayd::parse_addresses(input);
    if (!found) return;
    const std::string folded = json::fold_case(input);
    for (std::string_view rest = folded; !rest.empty();) {
        const std::string_view word = rest.substr(0, rest.find_first_of(",; <>()\"\r\n"));
        HOLDS(!word.contains('@') || found->contains(std::string(word)));
        rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    }
}

Seeds addresses_seeds() {
    return {"a@b.example, \"Doe, Jo\" <jo+x@c.example>; Al <AL@d.example>", "(e@f.example)a@b.example"};
}

// Whatever else a schema says, a member that its top level rules out never passes.
void check_closed_schema(std::string_view input) {
    Choices choices{input};
    auto schema = json::parse(choices.part());
    const auto arguments = json::parse(choices.rest);
    if (!schema || !arguments || !arguments->is_object()) return;
    const std::string text = json::dump(*arguments);
    std::ignore = mcp::keeps_within(*schema, text);
    schema->set("additionalProperties", false);
    schema->take("patternProperties");
    if (!mcp::keeps_within(*schema, text)) return;
    for (const json::Member& member : arguments->object())
        HOLDS(std::as_const(*schema)["properties"].find(member.key) != nullptr);
}

Seeds closed_schema_seeds() {
    return {as_part(R"({"properties":{"a":{"items":{"$ref":"#"}}},"patternProperties":{"^x+$":false}})") +
                R"({"a":[{"a":[]}],"xx":1})",
            as_part(R"({"anyOf":[{"type":"null"},{"properties":{"b":{}}}],"unevaluatedProperties":false})") +
                R"({"b":{"c":1}})"};
}

const Target addresses_target("addresses", check_addresses, addresses_seeds);
const Target closed_schema_target("closed_schema", check_closed_schema, closed_schema_seeds);

}  // namespace
}  // namespace cordon::fuzz
