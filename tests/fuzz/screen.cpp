// Whatever the agent writes, the terminal gets text and sequences of a few harmless shapes, each whole.
#include <simdjson.h>

#include "common/sys/terminal.hpp"
#include "gatewayd/screen/output_filter.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

// Stated apart from the filter's own list. Gives 0 for anything else.
std::size_t length_of_harmless_sequence(std::string_view text) {
    for (const std::string_view query :
         {"\x1b]10;?\a", "\x1b]11;?\a", "\x1b]10;?\x1b\\", "\x1b]11;?\x1b\\"}) {
        if (text.starts_with(query)) return query.size();
    }
    if (text.size() >= 2 && std::string_view("78=>DEM").contains(text[1])) return 2;
    if (text.size() >= 3 && (text[1] == '(' || text[1] == ')') && (text[2] == '0' || text[2] == 'B'))
        return 3;
    const std::size_t last = text.find_first_not_of("0123456789;:?<> $", 2);
    if (!text.starts_with("\x1b[") || last == text.npos || last > 100) return 0;
    // Not the printer (i), the window (t), tests (y), or erasing the history.
    const bool known = std::string_view("@ABCDEFGHIJKLMPSTXZ`abcdefhlmnpqrsu").contains(text[last]);
    return known && !text.starts_with("\x1b[3J") ? last + 1 : 0;
}

void check_screen(std::string_view input) {
    Choices choices{input};
    const std::size_t split = choices.byte();
    const std::string_view written = choices.rest;
    const std::string drawn = screen::OutputFilter().pass(written);

    HOLDS(simdjson::validate_utf8(drawn) && drawn.size() <= 3 * written.size());
    for (std::string_view rest = drawn; !rest.empty();) {
        const auto first = static_cast<unsigned char>(rest[0]);
        const std::size_t length = first == 0x1b ? length_of_harmless_sequence(rest) : 1;
        HOLDS(length != 0 && first != 0x7f &&
              (first >= ' ' || (first >= '\b' && first <= 0x0f) || first == 0x1b));
        HOLDS(first != 0xc2 || static_cast<unsigned char>(rest[1]) >= 0xa0);
        rest.remove_prefix(length);
    }
    HOLDS(screen::OutputFilter().pass(drawn) == drawn);

    screen::OutputFilter in_pieces;
    const std::string first = in_pieces.pass(choices.bytes(split));
    HOLDS(first + in_pieces.pass(choices.rest) == drawn);
}

Seeds screen_seeds() {
    return {"\3" + std::string(terminal_reset),
            "\5\x1b[1;38:2::1:2:3m\xc3\xa9\xf0\x9f\x98\x80\x1b[2J\x1b[3J\x1b[?2026$p\x1b[6n\x1b]11;?\x1b\\",
            "\7\x1b]52;c;AAAA\a\x1bPtmux;\x1b\x1b]2;t\a\x1b\\\x1b_Ga=q\x1b\\\xc2\x9b\x9d\x1b[5i",
            "\1\x1b[1;2;3;4;5;6;7;8;9;1;2;3;4;5;6;7;8;9;99999999999999999999m"};
}

const Target screen_target("screen", check_screen, screen_seeds);

}  // namespace
}  // namespace cordon::fuzz
