// What a rule is given to judge, and which rules cannot hold.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "gatewayd/guard/rule_check.hpp"
#include "gatewayd/mcp/closed_schema.hpp"

using namespace cordon;
using namespace cordon::gatewayd;

namespace {

enum class Judged : std::uint8_t { silent, warns, refuses };

Judged judge(const std::string& rule) {
    Plan plan{.labels = {{"public", 0}, {"pii", 1}}, .servers = {{.name = "office"}}};
    plan.tools = {{.sink = {.alias = "post", .name = "sendMail", .addresses = {"to"}}},
                  {.sink = {.alias = "pay", .name = "billing.refund_order", .sums = {"amount"}}}};
    plan.result = {.alias = "result", .name = "result"};
    plan.parameters = {{"customer", "c"}};
    const Schemas schemas{
        *json::parse(
            R"({"properties": {"to": {}, "replyTo": {}, "size": {}, "options": {"$ref": "#/$defs/O"}},
                         "$defs": {"O": {"properties": {"urgent": {}}}}})"),
        *json::parse(R"({"properties": {"amount": {}}})")};
    cedar::PolicySet rules;
    REQUIRE_MESSAGE(rules.add(rule), rule);
    const auto found = check_rule(plan, rules, 0, schemas, rules.is_shared(0));
    if (found.empty()) return Judged::silent;
    return std::ranges::any_of(found, &Mistake::refuses_run) ? Judged::refuses : Judged::warns;
}

std::string when(const std::string& condition) {
    return "forbid(principal, action, resource) when { " + condition + " };";
}

bool keeps_within(const char* schema, const std::string& arguments) {
    return mcp::keeps_within(json::parse(schema).value(), arguments);
}

}  // namespace

TEST_CASE("a forbid with a near spelling in any part refuses the run, and a permit only warns") {
    for (const std::string condition : {
             R"(resource == Resource::"sendMail")",
             R"(resource == Resource::"send_mail")",
             R"(resource == Resource::"sendmial")",
             R"(resource == Resource::"sendmail ")",
             "resource == Resource::\"s\u0435ndmail\"",
             R"(resource == Resource::"post")",
             R"(resource == Resource::"refund_order")",
             R"(resource == Resource::"mcp__office__sendMail")",
             R"(resource in [Resource::"result", Resource::"SENDMAIL"])",
             R"(resource == Tool::"sendmail")",
             R"(resource == App::Resource::"other")",
             R"(resource == "sendmail")",
             R"(resource == Action::"Sendmail")",
             R"(resource is Resorce)",
             R"(action == Action::"SendMail")",
             R"(action == Action::"billing.refund_order")",
             R"(action == Action::"call_tool" && resource == Resource::"sendmail")",
             R"(principal == Agent::"Anonymous")",
             R"(principal == Agent::"claude" && resource == Resource::"sendmail")",
             R"(principal == Agent::"alice")",
             R"(principal == User::"alice")",
             R"(principal in Group::"interns")",
             R"(resource is Tool)",
             R"(resource == Resource::"office")",
             R"(context.untrusted == "true")",
             R"(context has Arguments)",
             R"(context has untrustd)",
             R"(context has amount)",
             R"(context has arguments.reply_to)",
             R"(context has arguments.options.Urgent)",
             R"(context has params.Customer)",
             R"(context has totals.amuont)",
             R"(context has totals.size)",
             R"(context.headers has "X-Mode")",
             R"(context.labels.contains("PII"))",
             R"(["Pii"].contains(context.session_max_sensitivity))",
             R"(context.server_identity == "Office")",
             R"(resource == Resource::"billing.refund_order" && context has domains)",
         }) {
        CHECK_MESSAGE(judge(when(condition)) == Judged::refuses, condition);
        CHECK_MESSAGE(judge("@approval " + when(condition)) == Judged::refuses, condition);
        CHECK_MESSAGE(judge("permit" + when(condition).substr(6)) == Judged::warns, condition);
    }
}

TEST_CASE("a policy may name what only another configuration has") {
    for (const std::string condition : {
             R"(resource == Resource::"sendmail" && action == Action::"Sendmail")",
             R"(resource == Resource::"sendmail" && false)",
             R"(resource != Resource::"sendmail")",
             R"(resource == Resource::"delete_file" && context.arguments.path like "/etc/*")",
             R"(action == Action::"Billing.refundOrder" && context.totals.amount > 5)",
             R"(context has arguments.options.urgent || context has arguments.bcc)",
             R"(context has domains && context.labels.contains("internal"))",
         }) {
        CHECK_MESSAGE(judge(when(condition)) == Judged::silent, condition);
    }
    CHECK(judge("@shared " + when(R"(principal in Group::"interns")")) == Judged::warns);
    CHECK(judge(when(R"(!(principal in Group::"admins"))")) == Judged::warns);
    CHECK(judge(when(R"(context.arguments.to like "*@corp.example")")) == Judged::warns);
    CHECK(judge("@shared " + when(R"(resource == Resource::"sendmails")")) == Judged::silent);
    CHECK(judge("@shared " + when(R"(resource == Resource::"sendMail")")) == Judged::refuses);
}

TEST_CASE("an invisible character in a string is an error, unless it is written as an escape") {
    for (const std::string unseen :
         {"\u200b", "\ufeff", "\u00a0", "\u00ad", "\u2060", "\U000e0041", "\x1b"}) {
        for (const std::string start :
             {"context.a == \"x", "context.a like \"x", "resource == Resource::\"x"}) {
            const auto added = cedar::PolicySet().add(when(start + unseen + '"'));
            REQUIRE(!added);
            CHECK(added.error().message.contains("cannot be seen"));
        }
    }
    CHECK(cedar::PolicySet().add(when("context.a == \"\\u{200b} \u00e9\t\U0001f600\"")));
}

TEST_CASE("a list of addresses gives every recipient, or nothing") {
    CHECK(parse_addresses("") == Addresses{});
    CHECK(parse_addresses("eve@evil.example, Bob@Corp.Example;") ==
          Addresses{"eve@evil.example", "bob@corp.example"});
    CHECK(parse_addresses("\"Doe, Jo\" <jo+x@a.example>,Zo\u00eb O'Neil <o'neil@b.example>") ==
          Addresses{"jo+x@a.example", "o'neil@b.example"});
    for (const char* text : {"bob",
                             "eve@evil.example bob@corp.example",
                             "eve@evil.example\nbob@corp.example",
                             "eve@evil.example <bob@corp.example>",
                             "\"eve@evil.example\" <bob@corp.example>",
                             "\"eve@evil.example\"@corp.example",
                             "eve%evil.example@corp.example",
                             "evil!eve@corp.example",
                             "eve@evil.example@corp.example",
                             "(eve@evil.example)bob@corp.example",
                             "team:bob@corp.example;",
                             "<@evil.example:bob@corp.example>",
                             "=?x?q?eve=40evil.example=3e=00?=a@corp.example",
                             "<eve@evil.example><bob@corp.example>",
                             "bob@corp.example.",
                             "bob@[10.0.0.1]",
                             "bob@c\u043erp.example",
                             "Bob\r\nBcc: x <bob@corp.example>",
                             "\"open <bob@corp.example>",
                             "<>"}) {
        CHECK_MESSAGE(!parse_addresses(text), text);
    }
}

TEST_CASE("each at sign of an accepted text is in an address that was found") {
    const std::vector<std::string> pieces{"a@b.example", "C@d.example", "Jo", ",",  ";", " ", "<", ">",
                                          "\"",          "(",           ")",  "\\", "@", ":", "."};
    std::mt19937 random(22);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat.
    int accepted = 0;
    for (int round = 0; round < 20'000; ++round) {
        std::string text;
        for (auto count = 1 + random() % 6; count > 0; --count) text += pieces[random() % pieces.size()];
        const auto found = parse_addresses(text);
        if (!found) continue;
        ++accepted;
        std::vector<std::string> longest_first(found->begin(), found->end());
        std::ranges::sort(longest_first, std::greater(), &std::string::size);
        std::string rest = json::fold_case(text);
        for (const std::string& address : longest_first) {
            while (rest.contains(address)) rest.erase(rest.find(address), address.size());
        }
        REQUIRE_MESSAGE(!rest.contains('@'), text);
    }
    CHECK(accepted > 1000);
}

TEST_CASE("what a schema closes is closed at every depth") {
    constexpr const char* schema = R"({
        "additionalProperties": false,
        "patternProperties": {"^x-\\d+$": {}},
        "$defs": {"a/b": {"properties": {"mail": {}, "next": {"$ref": "#/$defs/a~1b"}}, "additionalProperties": false}},
        "properties": {
            "to": {}, "never": false, "open": {"type": "object"},
            "list": {"items": {"$ref": "#/$defs/a~1b"}},
            "maybe": {"anyOf": [{"$ref": "#/$defs/a~1b"}, {"type": "null"}, {"enum": ["none"]}]},
            "map": {"additionalProperties": {"$ref": "#/$defs/a~1b"}},
            "pair": {"prefixItems": [{}, {}], "items": false},
            "joined": {"allOf": [{"properties": {"a": {}}}], "properties": {"b": {}}, "unevaluatedProperties": false},
            "loop": {"$ref": "#/properties/loop"}}})";
    for (const char* good : {"{}", R"({"to": {"any": 1}, "x-12": 1, "open": {"any": 1}, "maybe": null})",
                             R"({"list": [{"mail": 1, "next": {"mail": 2}}], "maybe": {"mail": 1}})",
                             R"({"map": {"k": {"mail": 1}}, "pair": [1, 2], "joined": {"a": 1, "b": 2}})"}) {
        CHECK_MESSAGE(keeps_within(schema, good), good);
    }
    for (const char* bad : {R"({"bcc": 1})", R"({"To": 1})", R"({"bcc": null})", R"({"x-y": 1})",
                            R"({"never": 1})", R"({"list": [{}, {"next": {"bcc": 1}}]})",
                            R"({"maybe": {"bcc": 1}})", R"({"map": {"k": {"bcc": 1}}})",
                            R"({"pair": [1, 2, 3]})", R"({"joined": {"c": 1}})", R"({"loop": {}})"}) {
        CHECK_MESSAGE(!keeps_within(schema, bad), bad);
    }
    CHECK(keeps_within(R"({"properties": {"to": {}}})", R"({"bcc": 1})"));
    CHECK(!keeps_within(R"({"additionalProperties": false, "patternProperties": {"^(a+)+$": {}, "(": {}}})",
                        "{\"" + std::string(200, 'a') + "!\": 1}"));
}
