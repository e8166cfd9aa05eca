// Quoting for a command that a shell will read, or that a person will paste into one.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace cordon::inspector {

[[nodiscard]] inline std::string shell_word(std::string_view word) {
    const auto is_plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || std::string_view("_-./@:=,+").contains(c);
    };
    if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    return quoted + '\'';
}

}  // namespace cordon::inspector
