#include "gatewayd/screen/modes.hpp"

#include <vterm.h>

#include <algorithm>

namespace cordon::screen {
namespace {

constexpr std::size_t deepest_key_stack = 16;

}  // namespace

void Modes::note_escape(std::string_view whole) {
    const char first = whole.at(1);
    if (first == '=' || first == '>') latest_["keypad"] = whole;
    if (first == '(' || first == ')') latest_[{first}] = whole;
}

void Modes::note_sequence(std::string_view leader, std::span<const long> numbers, char final,
                          std::string_view whole) {
    const bool sets = final == 'h' || final == 'l';
    std::vector<std::string>& keys = key_stacks_.at(alternate_ ? 1 : 0);
    if (leader == "?" && sets) {
        for (const long mode : numbers) note_private(mode, final);
    } else if (leader == ">" && final == 'u') {
        if (keys.size() == deepest_key_stack) keys.erase(keys.begin());
        keys.emplace_back(whole);
    } else if (leader == "<") {
        keys.resize(keys.size() - std::min<std::size_t>(CSI_ARG_COUNT(numbers.front()), keys.size()));
    } else if (leader == ">" && final == 'm') {
        latest_["other keys"] = whole;
    } else if (final == 'r') {
        latest_["region"] = "\x1b\x37" + std::string(whole) + "\x1b\x38";  // It moves the cursor.
    } else if (sets || final == 'q') {
        latest_[sets ? "insertion" : "cursor"] = whole;
    }
}

void Modes::note_private(long mode, char final) {
    constexpr long save_cursor = 1048, one_update = 2026;
    if (mode == 47 || mode == 1047 || mode == 1049) {
        alternate_ = final == 'h';
    } else if (mode != save_cursor && mode != one_update) {
        // The three kinds of mouse report replace one another.
        const bool mouse = mode >= 1000 && mode <= 1003;
        latest_[mouse ? "mouse" : std::to_string(mode)] = "\x1b[?" + std::to_string(mode) + final;
    }
}

std::string Modes::replay() const {
    std::string all;
    for (const std::string& push : key_stacks_.front()) all += push;
    if (alternate_) {
        all += "\x1b[?1049h";
        for (const std::string& push : key_stacks_.back()) all += push;
    }
    for (const auto& [setting, sequence] : latest_) all += sequence;
    return all;
}

}  // namespace cordon::screen
