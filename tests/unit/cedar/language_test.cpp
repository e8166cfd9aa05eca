// What expressions mean.
#include <doctest/doctest.h>

#include <initializer_list>

#include "tests/unit/cedar/cases.hpp"
#include "tests/unit/cedar/entity_json.hpp"

namespace {

namespace language {

using namespace cordon;

constexpr std::string_view holds = "allow policy0";
constexpr std::string_view fails = "deny; errors policy0";
constexpr std::string_view refused = "refused";

std::string outcome(const std::string& expression, const cedar::Value& context) {
    static const auto entities = cedar::load_entities(*json::parse(R"([
        {"uid": {"type": "User", "id": "ann"}, "parents": [{"type": "Team", "id": "red"}],
         "attrs": {"age": 40, "team": {"__entity": {"type": "Team", "id": "red"}}}, "tags": {"role": "lead"}},
        {"uid": {"type": "Team", "id": "red"}, "parents": [{"type": "Org::Unit", "id": "top"}],
         "attrs": {"net": {"__extn": {"fn": "ip", "arg": "10.0.0.0/8"}}}},
        {"uid": {"type": "Org::Unit", "id": "top"}, "parents": [{"type": "Team", "id": "red"}]}])"))
                                     .value();
    cedar::PolicySet policies;
    if (!policies.add("permit(principal, action, resource) when {" + expression + "};"))
        return std::string(refused);
    return cedar_cases::verdict(policies, {{"User", "ann"}, {"Action", "read"}, {"Doc", "absent"}, context},
                                entities);
}

void each(std::string_view expected, std::initializer_list<std::string> expressions,
          const cedar::Value& context = {}) {
    for (const std::string& expression : expressions) {
        INFO(expression.substr(0, 200));
        CHECK(outcome(expression, context) == std::string(expected));
    }
}

std::string repeat(std::string_view text, int times) {
    std::string result;
    for (int i = 0; i < times; ++i) result += text;
    return result;
}

TEST_CASE("cedar: logic short-circuits and takes only booleans") {
    each(holds,
         {"true || 1", "!(false && 1)", "true || false && false", "!!!!true",
          "if true then true else 1 + true", "if false then context.x else true", R"(true || ip("bad"))"});
    each(fails, {"1", "false || 1", "true && 1", "1 || true", "!1", "if 1 then true else true"});
    each(refused,
         {"", "!!!!!true", "!-1", "-!true", "true && if true then true else true", "if true then true"});
}

TEST_CASE("cedar: integers are 64 bits and overflow is an error") {
    each(holds, {"1 + 2 * 3 == 7", "5 - 2 - 1 == 2", "007 == 7", "----1 == 1", "1 - -1 == 2",
                 "-9223372036854775808 < -9223372036854775807",
                 "1 <= 1 && 1 >= 1 && 2 > 1 && !(1 < 1) && !(1 > 1)"});
    each(fails, {"9223372036854775807 + 1 > 0", "-9223372036854775808 - 1 < 0", "--9223372036854775808 < 0",
                 "3037000500 * 3037000500 > 0", R"("a" < "b")", "true + true == 2", "-1.a"});
    each(refused, {"9223372036854775808 > 0", "-(9223372036854775808) < 0", "-9223372036854775808.a",
                   "1 < 2 < 3", "4 / 2 == 2", "1.5 > 1"});
}

TEST_CASE("cedar: strings and patterns") {
    each(holds,
         {R"("\x41\u{e9}\u{20ac}\u{1_f600}\'" == "Aé€😀'")", R"("a\0b" != "a\0c")", R"("" like "*")",
          R"("abcabd" like "a*ab*d")", R"("a*" like "a\*")", R"(!("ab" like "a\*"))", R"("ab" like "\u{2a}")",
          R"(!("aba" like "ab*ba"))", R"(!("ab" like "a"))", R"("a\nb" like "a**b")"});
    each(fails, {R"(1 like "*")"});
    each(refused, {R"("\*" == "*")", R"("\x80" == "")", R"("\u{d800}" == "")", R"("\u{0000001}" == "")",
                   R"("\u{_1}" == "")", R"("\u{}" == "")", "\"a\rb\" == \"\"", R"("a" like ("a"))"});
}

TEST_CASE("cedar: sets and records") {
    each(holds, {"[1, 2, 2,] == [2, 1]", "[1] != [true]", R"(1 != "1")", "[[1, 2], {a: 1}].contains([2, 1])",
                 "[1, 2].containsAll([2]) && ![1].containsAll([1, 2]) && [].containsAll([])",
                 "[1].containsAny([3, 2, 1]) && ![1].containsAny([])", "[].isEmpty() && ![[]].isEmpty()",
                 R"({a: 1, "b c": 2} == {"b c": 2, a: 1,})", R"({"if": 1}["if"] == 1)", "{a: {b: 1}} has a.b",
                 "!({a: {}} has a.b.c)", "{principal: principal}.principal == principal"});
    each(fails, {"{}.a", "{a: 1} has a.b", "1 has a", "1.contains(1)", "[1].containsAll(1)",
                 "[context.x].isEmpty()"});
    each(refused, {R"({a: 1, "a": 2} == {})", "{if: 1} == {}", "[,] == []", "[1].contains()",
                   "[1].isEmpty(1)", "context.__cedar", R"(context has "a".b)", "context[1]"});
}

TEST_CASE("cedar: entities, their hierarchy and their tags") {
    each(holds, {R"(principal == User::"ann")", R"(principal in Org::Unit::"top")", "resource in resource",
                 R"(principal in [Team::"blue", Team::"red"])", R"(!(principal in Team::"blue"))",
                 "!(principal in [])", R"(principal is User in Team::"red")", "!(principal is Team in 1)",
                 R"(!(Org::Unit::"top" is Unit))", "principal.age == 40",
                 R"(principal.team.net == ip("10.0.0.0/8"))", "principal has team.net", "!(resource has age)",
                 R"(principal.getTag("role") == "lead")", "!(principal has role)",
                 R"(principal.hasTag("role") && !principal.hasTag("age") && !resource.hasTag("role"))"});
    each(fails, {"resource.age", "principal.role", "principal in [principal, 1]", "1 in principal",
                 "1 is User", R"(principal.getTag("age"))", "principal.hasTag(1)", R"(context.hasTag("a"))"});
    each(refused, {R"(principal is "User")", R"(a::if::"x" == 1)", "user", "principal.hasTag()"});
}

TEST_CASE("cedar: ip") {
    each(
        holds,
        {R"(ip("10.0.0.1") == ip("10.0.0.1/32"))", R"(ip("10.0.0.1/8") != ip("10.0.0.0/8"))",
         R"(ip("10.127.0.1").isInRange(ip("10.0.0.0/9")) && !ip("10.128.0.1").isInRange(ip("10.0.0.0/9")))",
         R"(!ip("10.0.0.0/7").isInRange(ip("10.0.0.0/8")))", R"(!ip("::").isInRange(ip("0.0.0.0/0")))",
         R"(ip("127.9.9.9").isLoopback() && ip("::1").isLoopback() && !ip("::ffff:7f00:1").isLoopback())",
         R"(ip("FF02::1").isMulticast() && ip("239.0.0.1").isMulticast() && !ip("224.0.0.0/3").isMulticast())",
         R"(ip("::").isIpv6() && !ip("::").isIpv4())"});
    for (const char* text : {"010.0.0.1", "1.2.3", "1.2.3.4/33", "1.2.3.4/08", "1.2.3.4/", "::ffff:1.2.3.4",
                             "1::2::3", R"(1.2.3.4\0x)"}) {
        each(fails, {std::string("ip(\"") + text + "\") != 0"});
    }
    each(fails, {"ip() != 0", "ip(1) != 0", R"(ip("::").isIpv6(1))", R"(ip("::").isInRange())"});
    each(refused, {R"(isIpv6(ip("::")))", R"("::".ip())", R"(net::ip("::"))", R"(unknown("x"))"});
}

TEST_CASE("cedar: decimal") {
    each(holds, {R"(decimal("1.5") == decimal("01.5000"))", R"(decimal("-0.5").lessThan(decimal("0.0")))",
                 R"(decimal("1.5").greaterThan(decimal("1.05")))", R"(decimal("0.0001") != 1)",
                 R"(decimal("-922337203685477.5808").lessThanOrEqual(decimal("922337203685477.5807")))",
                 R"(decimal("1.0").greaterThanOrEqual(decimal("1.0")))"});
    for (const char* text :
         {"1", "1.", ".5", "+1.0", "1.00000", "922337203685477.5808", "99999999999999999999.0"}) {
        each(fails, {std::string("decimal(\"") + text + "\") != 0"});
    }
    each(fails, {R"(decimal("1.0") < decimal("2.0"))", R"(decimal("1.0").lessThan(2))"});
}

TEST_CASE("cedar: datetime and duration") {
    each(
        holds,
        {R"(datetime("2024-02-29T12:30:15.250-0530") == datetime("2024-02-29T18:00:15.250Z"))",
         R"(datetime("2024-03-01").durationSince(datetime("2024-02-28")) == duration("2d"))",
         R"(datetime("1969-12-31T23:00:00Z").toDate() == datetime("1969-12-31"))",
         R"(datetime("1969-12-31T23:00:00Z").toTime() == duration("23h"))",
         R"(datetime("1970-01-01").offset(duration("-1ms")) < datetime("1970-01-01"))",
         R"(duration("1d2h3m4s5ms").toMilliseconds() == 93784005)",
         R"(duration("-1500ms").toSeconds() == -1)",
         R"(duration("49h").toDays() == 2 && duration("1d").toHours() == 24 && duration("1h").toMinutes() == 60)",
         R"(duration("-9223372036854775808ms") < duration("0s"))"});
    for (const char* text :
         {"2023-02-29", "2024-1-01", "2024-01-01T00:00:00", "2024-01-01T23:59:60Z",
          "2024-01-01T00:00:00+2400", "2024-01-01T00:00:00+0060", "2024-01-01T00:00:00.1Z"}) {
        each(fails, {std::string("datetime(\"") + text + "\") != 0"});
    }
    for (const char* text : {"", "-", "1", "s", "1s1m", "1s1s", "106751991168d"}) {
        each(fails, {std::string("duration(\"") + text + "\") != 0"});
    }
    each(fails, {R"(datetime("1970-01-02").offset(duration("9223372036854775807ms")) != 0)",
                 R"(datetime("1970-01-01").offset(duration("-9223372036854775807ms")).toDate() != 0)",
                 R"(duration("1s") + duration("1s") != 0)", R"(duration("1s") < datetime("1970-01-02"))"});
}

TEST_CASE("cedar: untrusted JSON makes only plain values") {
    const auto context = cedar::from_untrusted(*json::parse(R"({
        "who": {"__entity": {"type": "User", "id": "ann"}}, "from": {"__extn": {"fn": "ip", "arg": "::1"}},
        "price": 1.50, "power": 1e2, "big": 9223372036854775808, "small": -9223372036854775808,
        "none": null, "list": [2, null, true, 2]})"));
    each(holds,
         {"context.who != principal", R"(context.who.__entity.id == "ann")", R"(context.from != ip("::1"))",
          R"(context.price == "1.50" && context.power == "1e2" && context.big == "9223372036854775808")",
          "context.small < 0", "!(context has none)", "context.list == [true, 2]"},
         context);
    each(fails, {"context.who in principal", "context.from.isLoopback()", "context.price > 1"}, context);
    CHECK(cedar::from_untrusted(nullptr) == cedar::Value());
    CHECK(cedar::make_record({{"a", cedar::make_long(1)}, {"a", cedar::make_long(2)}}) ==
          cedar::make_record({{"a", cedar::make_long(1)}}));
}

TEST_CASE("cedar: depth is bounded and width is not") {
    const int fits = cedar::max_nesting - 2;
    each(holds,
         {repeat("(", fits) + "true" + repeat(")", fits), repeat("[", fits) + repeat("]", fits) + " != 0",
          repeat("1 + ", fits) + "1 > 0", repeat("true && ", 5000) + "true",
          repeat("false || ", 5000) + "true", "!(context has " + repeat("a.", 5000) + "a)"});
    for (const char* opening :
         {"(", "[", "{a:", "!(", "ip(", "[].contains(", "if ", "if true then 1 else ", "1 + ", "1 * "}) {
        each(refused, {repeat(opening, 40000) + "1"});
    }
    const int over = cedar::max_nesting;
    each(refused, {repeat("(", over) + "true" + repeat(")", over), repeat("1 + ", over) + "1",
                   "context" + repeat(".a", 100000), "context" + repeat(".isEmpty()", 50000)});
}

// Quadratic work on inputs of this size would run far past the test's time limit.
TEST_CASE("cedar: large arguments take near-linear time") {
    json::Array up, down, other;
    json::Object members;
    constexpr int count = 200000;
    for (int i = 0; i < count; ++i) {
        up.emplace_back(i);
        down.emplace_back(count - 1 - i);
        other.emplace_back(-1 - i);
        members.push_back({std::to_string(i), i});
    }
    const auto context = cedar::from_untrusted(json::Object{{"up", up},
                                                            {"down", down},
                                                            {"other", other},
                                                            {"members", members},
                                                            {"text", std::string(8 << 20, 'a')}});
    each(holds,
         {"context.up == context.down", "context.up.containsAll(context.down)",
          "!context.up.containsAny(context.other)", R"(context.members["199999"] == 199999)",
          "!(context.text like \"" + repeat("*a", 50) + "*" + repeat("a", 500000) + "b*\")"},
         context);
}

}  // namespace language

}  // namespace
