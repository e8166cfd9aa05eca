#include "common/json/json.hpp"

#include <doctest/doctest.h>

#include <random>

using namespace cordon;

namespace {

json::Value random_json(std::mt19937& random, int depth) {
    const auto text = [&random] {
        constexpr const char* pieces[] = {
            "a", "\"", "\\", "\n", "\x01", "\b", "é", "\U0001F600", "plain text, 16+ bytes"};
        std::string out;
        for (auto count = random() % 5; count > 0; --count) out += pieces[random() % std::size(pieces)];
        return out;
    };
    json::Value value;
    switch (random() % (depth > 0 ? 6 : 4)) {
        case 0: return value;
        case 1: return random() % 2 == 0;
        case 2:
            return json::Number{std::to_string(random()) + "123456789012345678901.50e-" +
                                std::to_string(random())};
        case 3: return text();
        case 4: return json::Array{random_json(random, depth - 1), random_json(random, depth - 1)};
        default:
            for (int i = 0; i < 3; ++i) value.set(text(), random_json(random, depth - 1));
            return value;
    }
}

}  // namespace

TEST_CASE("a value survives being written and read") {
    std::mt19937 random(1);
    for (int i = 0; i < 2000; ++i) {
        const std::string text = json::dump(random_json(random, 4));
        const auto parsed = json::parse(text);
        REQUIRE_MESSAGE(parsed.has_value(), text);
        CHECK(json::dump(*parsed) == text);
    }
}

TEST_CASE("what is not exactly one JSON value is refused") {
    for (const std::string text :
         {"",           " ",          "1,2",    "1],[2",     "1]",          "[1",   "[1,]",
          "{\"a\":1,}", "{\"a\" 1}",  "{1:2}",  "[1 2]",     "[}",          "nul",  "truex",
          "01",         "1.",         ".5",     "+1",        "-",           "1e",   "NaN",
          "'a'",        "\"a",        "\"\n\"", "\"\\x\"",   "\"\\ud800\"", "{} x", "[1:2]",
          "{\"a\":}",   "\"a\"\"b\"", ",",      "[\"a\":1]", "{\"\\x\":1}"}) {
        CHECK_MESSAGE(!json::parse(text).has_value(), text);
    }
}

TEST_CASE("a fault has a kind and a position") {
    const auto explained = [](std::string_view text) {
        return json::explain(json::parse(text).error(), text);
    };
    CHECK(explained("[\n {\"k\":1,\n  \"\\u006b\":2}]") ==
          "line 3, column 3: a key appears twice in one object");
    CHECK(explained("[\"\xc3(\"]") == "line 1, column 3: not valid UTF-8, or a bad escape in a string");
    CHECK(explained(std::string(65, '[') + std::string(65, ']')) ==
          "line 1, column 65: nested more than 64 levels deep");
    CHECK(json::parse(std::string(64, '[') + std::string(64, ']')).has_value());
}

TEST_CASE("only a whole number in range is an integer") {
    CHECK(json::parse("-9223372036854775808")->integer() == INT64_MIN);
    for (const char* text : {"9223372036854775808", "1.0", "1e2", "\"1\""})
        CHECK(!json::parse(text)->integer());
}

TEST_CASE("folding covers the two other letters that fold to ASCII") {
    CHECK(json::fold_case("TA\u017f\u212aÉ") == "taskÉ");
}

TEST_CASE("levels that are folded are checked like the rest, and written the same") {
    const std::string text = R"( {"a": {"b": [1, 2.50, "\u0041"], "c": {}}, "d": []} )";
    const json::Value upper = json::parse(text, {.levels = 1}).value();
    CHECK(upper["a"].folded() == R"({"b":[1,2.50,"A"],"c":{}})");
    CHECK(!upper["a"].is_object());
    CHECK(json::dump(upper) == json::dump(json::parse(text).value()));
    CHECK(json::parse(R"([{"a":1,"\u0061":2}])", {.levels = 0}).error().fault == json::Fault::duplicate_key);
    CHECK(json::parse("[1,2,3]", {.values = 3}).error().fault == json::Fault::too_many_values);
}

TEST_CASE("half a character becomes U+FFFD only where that is asked for") {
    const auto mend = [](std::string_view text) {
        return std::string(json::parse(text, {.mend = true}).value().string());
    };
    CHECK(!json::parse(R"("found it \ud83d")"));
    CHECK(mend(R"("found it \ud83d")") == "found it \ufffd");
    CHECK(mend(R"("\ude00\ud83d\ud83d\ude00\\ud83d")") == "\ufffd\ufffd\U0001f600\\ud83d");
    CHECK(mend("\"caf\xe9\"") == "caf\ufffd");
}

TEST_CASE("a long string is checked and written like any other, but not decoded") {
    const json::Reading how{.longest_string = 8};
    const json::Value read = json::parse(R"(["short", "a \"long\"\none" , "caf\u00e9 \/ bar"])", how).value();
    CHECK(read.array()[0].string() == "short");
    CHECK(read.array()[1].folded() == R"("a \"long\"\none")");
    CHECK(read.array()[2].folded() == R"("café / bar")");
    for (const char* text : {R"("a long \x one")", R"("a long \ud800 one")", "\"a long \n one\""})
        CHECK_MESSAGE(!json::parse(text, how).has_value(), text);
}

TEST_CASE("minifying gives what a tree would, or else leaves the whole text") {
    std::string text = " {\r\n\t\"a b\" : [ 1.50, \"\\u0041 \\\" \" ] }\n";
    CHECK(!json::minify(text).has_value());
    CHECK(text == R"({"a b":[1.50,"A \" "]})");
    text = R"( [ "a \" b" , 1e2 ] )";
    CHECK(!json::minify(text).has_value());
    CHECK(text == R"(["a \" b",1e2])");
    for (const std::string bad : {"", "1 2", "[1, 0 1]", R"({"a": {"b": 1, "\u0062": 2}})", R"([ "\x" ])"}) {
        text = bad;
        CHECK(json::minify(text).value().offset == json::parse(bad).error().offset);
        CHECK(text == bad);
    }
}

TEST_CASE("folded text is what a tree would give, however it was spaced and escaped") {
    const std::vector<std::string> pieces{"a",       " ",     "\\n", "\\u000A", "\\u0022", "\\u005c",
                                          "\\\\",    "u0041", "\\/", "\\\"",    "\\u00e9", "\\ud83d\\ude00",
                                          "\\u0000", "]",     "é"};
    std::mt19937 random(2);
    const auto string = [&] {
        std::string text = "\"";
        for (auto count = random() % 8; count > 0; --count) text += pieces[random() % pieces.size()];
        return text + '"';
    };
    for (int i = 0; i < 2000; ++i) {
        const std::string text =
            "[ { " + string() + " : [ " + string() + " , { } , [\n] ]\t} , " + string() + " ]";
        const json::Reading how{.levels = i % 3, .longest_string = static_cast<std::size_t>(i % 20)};
        CHECK_MESSAGE(json::dump(json::parse(text, how).value()) == json::dump(json::parse(text).value()),
                      text);
    }
}

TEST_CASE("a repeated key is found among many, and only within its own object") {
    std::string members;
    for (int i = 0; i < 200'000; ++i) members += '"' + std::to_string(i) + R"(":{"0":0},)";
    CHECK(json::parse('{' + members + R"("last":0})", {.levels = 0}).has_value());
    const json::ParseError error = json::parse('{' + members + R"("\u0037":0})", {.levels = 0}).error();
    CHECK(error.fault == json::Fault::duplicate_key);
    CHECK(error.offset == members.size() + 1);
}
