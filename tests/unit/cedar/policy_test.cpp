// Whole policies and files, and Cedar's public test suite.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/unit/cedar/cases.hpp"
#include "tests/unit/cedar/entity_json.hpp"

namespace {

namespace policies {

using namespace cordon;

std::string decided(std::string_view source) {
    cedar::PolicySet set;
    REQUIRE(set.add(source).has_value());
    return cedar_cases::verdict(set, {{"User", "ann"}, {"Action", "read"}, {"Doc", "a"}, {}});
}

void check_refusal(std::string_view source, std::string_view start) {
    const auto result = cedar::PolicySet().add(source);
    INFO(std::string(source.substr(0, 200)));
    REQUIRE(!result.has_value());
    const auto& [line, column, message] = result.error();
    const std::string text = std::to_string(line) + ":" + std::to_string(column) + ": " + message;
    CHECK(text.substr(0, start.size()) == std::string(start));
}

TEST_CASE("cedar: a forbid wins, and a failing policy is skipped and reported") {
    const std::string permit = "permit(principal, action, resource);";
    CHECK(decided("// nothing") == "deny");
    CHECK(decided(permit + permit) == "allow policy0 policy1");
    CHECK(decided(permit + "forbid(principal, action, resource);" + permit) == "deny policy1");
    CHECK(decided("forbid(principal, action, resource) when { context.x };" + permit) ==
          "allow policy1; errors policy0");
    CHECK(decided("permit(principal, action, resource) when { true } unless { false };") == "allow policy0");
    CHECK(decided("permit(principal, action, resource) unless { true } when { 1 };") == "deny");
}

TEST_CASE("cedar: scopes") {
    CHECK(decided(R"(
        permit(principal == User::"ann", action == Action::"read", resource in Doc::"a",);
        permit(principal is User in User::"ann", action in [Action::"x", Action::"read"], resource is Doc);
        permit(principal == User::"bob", action, resource) when { 1 };
        permit(principal, action in [], resource);
        permit(principal, action == Org::Action::"read", resource);
        permit(principal, action, resource is Doc in Doc::"b");)") == "allow policy0 policy1");
    check_refusal(R"(permit(principal in [User::"a"], action, resource);)",
                  "1:21: the scope takes one entity");
    check_refusal(R"(permit(principal == resource, action, resource);)", "1:21: the scope takes one entity");
    check_refusal(R"(permit(principal, action == User::"a", resource);)", "1:29: the scope takes actions");
    check_refusal(R"(permit(principal, action == [Action::"a"], resource);)",
                  "1:29: the scope takes actions");
    check_refusal(R"(permit(principal, action is Action, resource);)",
                  "1:26: the scope cannot test the action");
    check_refusal(R"(permit(action, principal, resource);)", "1:8: expected `principal`");
}

TEST_CASE("cedar: files add up, each whole or not at all") {
    cedar::PolicySet set;
    CHECK(set.add(R"(@note @id("first") permit(principal, action, resource);)").has_value());
    CHECK(!set.add("forbid(principal, action, resource); forbid").has_value());
    CHECK(set.add(R"(@advice("x") permit(principal, action, resource);)").has_value());
    CHECK(set.size() == 2);
    CHECK(cedar_cases::verdict(set, {}) == "allow first policy1");
}

TEST_CASE("cedar: a BOM and CRLF change neither meaning nor positions") {
    CHECK(decided("\xef\xbb\xbf// why\r\npermit(principal,\u00a0action, resource)\r\n"
                  "when { \"a\r\nb\" == \"a\\nb\" };\r\n") == "allow policy0");
    check_refusal("\xef\xbb\xbfgrant", "1:1: expected `permit` or `forbid`");
    check_refusal("// why\r\n\r\n  grant", "3:3: expected `permit` or `forbid`");
}

TEST_CASE("cedar: a refusal gives the place and the cause") {
    check_refusal("permit(principal == ?principal, action, resource);", "1:21: templates are not supported");
    check_refusal("entity User;", "1:1: schemas are not supported");
    check_refusal("namespace App { entity User; }", "1:1: schemas are not supported");
    check_refusal(R"({"": {"entityTypes": {}}})", "1:1: schemas and policies in JSON are not supported");
    check_refusal("@a @a permit(principal, action, resource);", "1:5: the policy has this annotation twice");
    check_refusal("permit(principal, action, resource)", "1:36: expected `;`");
    check_refusal("// caf\xe9\n", "1:7: the file is not UTF-8");
    check_refusal("\xc0\xaf", "1:1: the file is not UTF-8");
    check_refusal(std::string(cedar::max_source_bytes + 1, ' '), "1:1: the file is larger than 1 MiB");
    CHECK(decided(std::string(cedar::max_source_bytes, ' ')) == "deny");
    const std::string head = "permit(principal, action, resource) when {\n";
    check_refusal(head + R"("é😀" = 1 };)", "2:6: a single = is not an operator");
    check_refusal(head + R"("a".startsWith("a") };)", "2:5: Cedar has no such method");
    check_refusal(head + R"(1 == "a\" };)", "2:6: this string never ends");
    check_refusal(head + R"("ab\d" };)", "2:4: invalid escape");
}

TEST_CASE("cedar: malformed entity JSON is refused") {
    const std::string known = R"({"uid": {"type": "A", "id": "a"}, "parents": [])";
    const std::string texts[] = {"{}",
                                 R"([{"uid": "a", "parents": []}])",
                                 "[" + known + "}," + known + "}]",
                                 "[" + known + R"(, "attrs": {"a": 1.5}}])",
                                 "[" + known + R"(, "tags": {"a": [null]}}])",
                                 "[" + known + R"(, "attrs": {"a": {"__extn": {"fn": "ip", "arg": "x"}}}}])"};
    for (const std::string& text : texts)
        CHECK_MESSAGE(!cedar::load_entities(json::parse(text).value()), text);
    CHECK(cedar::load_entities(json::parse("[" + known + "}]").value()).has_value());
}

std::string contents(const std::filesystem::path& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

// The suite relies on its schemas to say that a bare {type, id} is a reference.
void mark_references(json::Value& value) {
    if (value.object().size() == 2 && value["type"].is_string() && value["id"].is_string()) {
        value = json::Object{{"__entity", value}};
    } else if (json::Object* members = value.if_object()) {
        for (json::Member& member : *members) mark_references(member.value);
    } else if (json::Array* elements = value.if_array()) {
        for (json::Value& element : *elements) mark_references(element);
    }
}

std::string sorted_names(const json::Value& list) {
    std::vector<std::string> names;
    for (const json::Value& name : list.array()) names.emplace_back(name.string());
    std::ranges::sort(names);
    std::string text;
    for (const std::string& name : names) text += " " + name;
    return text;
}

TEST_CASE("cedar: the public test suite") {
    const char* chosen = std::getenv("CORDON_CEDAR_TESTS");
    const std::filesystem::path root = chosen != nullptr ? chosen : "cedar-tests";
    if (!std::filesystem::exists(root)) {
        MESSAGE("skipped: no suite at " << root.string() << "; set CORDON_CEDAR_TESTS to its folder");
        return;
    }
    int requests = 0;
    for (const auto& file : std::filesystem::recursive_directory_iterator(root / "tests")) {
        if (file.path().extension() != ".json") continue;
        const json::Value test = json::parse(contents(file.path())).value();
        cedar::PolicySet set;
        REQUIRE(set.add(contents(root / test["policies"].string())).has_value());
        json::Value list = json::parse(contents(root / test["entities"].string())).value();
        mark_references(list);
        const cedar::Entities entities = cedar::load_entities(list).value();
        for (const json::Value& item : test["requests"].array()) {
            INFO(file.path().string() << ": " << std::string(item["description"].string()));
            std::string expected = std::string(item["decision"].string()) + sorted_names(item["reason"]);
            if (!item["errors"].array().empty()) expected += "; errors" + sorted_names(item["errors"]);
            CHECK(cedar_cases::verdict(set, cedar_cases::read_request(item), entities) == expected);
            ++requests;
        }
    }
    CHECK(requests == 74);
}

}  // namespace policies

}  // namespace
