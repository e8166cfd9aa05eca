// Escaped text must be UTF-8 without control characters, and must leave harmless text alone.
#include "common/text/printable.hpp"

#include <simdjson.h>

#include "common/json/json.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

bool is_harmless(std::string_view text) {
    for (unsigned char before = 0; const unsigned char c : text) {
        if ((c < ' ' && c != '\n' && c != '\t') || c == 0x7f || (before == 0xc2 && c < 0xa0)) return false;
        before = c;
    }
    return simdjson::validate_utf8(text);
}

void check_terminal(std::string_view text) {
    const std::string shown = printable(text);
    HOLDS(is_harmless(shown));
    HOLDS(shown.size() <= 6 * text.size() && printable(shown) == shown);
    if (!simdjson::validate_utf8(text)) return;
    // A JSON line means the same after escaping.
    const auto line = json::parse(printable(json::dump(text)));
    HOLDS(line && line->string() == text);
    HOLDS(!is_harmless(text) || shown == text);
}

Seeds terminal_seeds() {
    return {"a\tb\r\n\x1b]0;title\a\x7f", "\xc2\x9b[2J \xc3\xa9 \xed\x9f\xbf \xf4\x8f\xbf\xbf \xe2\x82"};
}

const Target terminal_target("terminal", check_terminal, terminal_seeds);

}  // namespace
}  // namespace cordon::fuzz
