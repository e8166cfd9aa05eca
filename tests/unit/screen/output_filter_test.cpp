#include "gatewayd/screen/output_filter.hpp"

#include <doctest/doctest.h>

#include "common/sys/terminal.hpp"
#include "gatewayd/screen/allowed.hpp"

using cordon::screen::OutputFilter;

TEST_CASE("a character or a sequence is passed only when it is whole") {
    OutputFilter filter;
    CHECK(filter.pass("a\xe6\xbc") == "a");
    CHECK(filter.pass("\xa2\x1b[3") == "漢");
    CHECK(filter.pass("1m\xe6\xbc!\x9b") == "\x1b[31m\ufffd!");
}

TEST_CASE("a string's content is not drawn, and what follows it is") {
    for (const std::string opener : {"]", "P", "_", "^", "X"})
        CHECK(OutputFilter().pass("a\x1b" + opener + "1;q hidden\x1b\\b") == "ab");
}

TEST_CASE("sixteen numbers pass, more do not, and text may hold any number of separators") {
    const std::string sixteen = "\x1b[1;2;3;4;5;6;7;8;9;1;2;3;4;5;6;7";
    const std::string text(100, ';');
    CHECK(OutputFilter().pass(sixteen + "m" + text) == sixteen + "m" + text);
    CHECK(OutputFilter().pass(sixteen + ";8m" + text) == text);
    CHECK(OutputFilter().pass("\x1b[" + text + text + "m\x1b[18446744073709551615A").empty());
}

TEST_CASE("the reset undoes every mode that passes") {
    for (const long mode : cordon::screen::numbers::modes) {
        // 1049 stands for the older ways to the alternate screen.
        if (mode == 47 || mode == 1047 || mode == 1048) continue;
        const char usual = mode == 7 || mode == 25 ? 'h' : 'l';
        CHECK(cordon::terminal_reset.contains("\x1b[?" + std::to_string(mode) + usual));
    }
}
