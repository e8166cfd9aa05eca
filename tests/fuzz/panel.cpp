// No answer of the terminal's is taken for a person's "y", wherever it is cut and whatever came before it.
#include <algorithm>
#include <string>
#include <tuple>

#include "gatewayd/screen/keys.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_panel_keys(std::string_view input) {
    Choices choices{input};
    const std::size_t step = 1 + choices.byte() % 8;
    const std::uint8_t kind = choices.byte();
    std::string inner(choices.part());
    HOLDS(screen::control_key_at(choices.rest, ']') <= choices.rest.size());

    const bool is_report = kind % 3 == 0;
    std::erase_if(inner, [is_report](char c) {
        return is_report ? (c < '0' || c > '9') && c != ';' : c < ' ' || c > '~';
    });
    const std::string answer =
        is_report ? "\x1b[?" + inner + "$y" : (kind % 3 == 1 ? "\x1b]" : "\x1bP") + inner + "\x1b\\";
    screen::PanelKeys keys;
    std::ignore = keys.read(choices.rest);
    for (std::size_t at = 0; at < answer.size(); at += step)
        HOLDS(std::ranges::count(keys.read(answer.substr(at, step)), screen::Panel::Key::yes) == 0);
}

Seeds panel_keys_seeds() {
    return {"\1\3" + as_part("2026;2") + "jj\x1b[A", "\2\1" + as_part("11;rgb:y") + "\x1b[93;5u",
            "\3\2" + as_part(">|tty") + "\xc3"};
}

const Target panel_keys_target("panel_keys", check_panel_keys, panel_keys_seeds);

}  // namespace
}  // namespace cordon::fuzz
