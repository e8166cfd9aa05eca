#include "common/text/printable.hpp"

#include <doctest/doctest.h>

#include "common/json/json.hpp"

TEST_CASE("text to be judged hides and reorders nothing") {
    using namespace cordon;
    // Right-to-left override, zero width space, a tag letter, and an escape.
    const std::string tricky = {'a',    '\xe2', '\x80', '\xae', 'b',    '\xe2', '\x80',
                                '\x8b', '\xf3', '\xa0', '\x81', '\x81', '\x1b'};
    CHECK(visible(tricky) == "a\\u202eb\\u200b\\udb40\\udc41\\u001b");
    CHECK(printable(tricky) == tricky.substr(0, 12) + "\\u001b");
    CHECK(visible("é 漢 שלום \U0001F600\n") == "é 漢 שלום \U0001F600\n");
    CHECK(visible("\xed\xa0\x80\xe2\x80") == "\\u00ed\\u00a0\\u0080\\u00e2\\u0080");
    CHECK(json::parse(visible(json::dump(tricky))).value().string() == tricky);
}
