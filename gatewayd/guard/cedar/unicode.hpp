// The little of Unicode that policy text needs.
#pragma once

#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

namespace cordon::cedar {

[[nodiscard]] constexpr bool is_scalar(char32_t code) {
    return code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

[[nodiscard]] constexpr bool is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

// Unicode's White_Space property.
[[nodiscard]] constexpr bool is_blank(char32_t code) {
    return (code >= 0x2000 && code <= 0x200a) ||
           std::u32string_view(U" \t\n\v\f\r\x85\xa0\x1680\x2028\x2029\x202f\x205f\x3000").contains(code);
}

[[nodiscard]] constexpr std::size_t utf8_size(char32_t code) {
    return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

inline void append_utf8(std::string& out, char32_t code) {
    const std::size_t size = utf8_size(code);
    out += static_cast<char>(size == 1 ? code : (0xff00U >> size) | (code >> 6 * (size - 1)));
    for (std::size_t left = size - 1; left > 0; --left) {
        out += static_cast<char>(0x80 | ((code >> 6 * (left - 1)) & 0x3f));
    }
}

struct Character {
    char32_t code = 0;
    std::size_t size = 0;  // 0 where the text is empty or not UTF-8.
};

[[nodiscard]] inline Character first_character(std::string_view text) {
    if (text.empty()) return {};
    const auto lead = static_cast<unsigned char>(text.front());
    const auto size = static_cast<std::size_t>(std::countl_one(lead));
    if (size == 0) return {lead, 1};
    if (size == 1 || size > 4 || size > text.size()) return {};
    char32_t code = lead & (0x7fU >> size);
    for (const char byte : text.substr(1, size - 1)) {
        if (!is_continuation(byte)) return {};
        code = code << 6 | (byte & 0x3f);
    }
    return is_scalar(code) && utf8_size(code) == size ? Character{code, size} : Character{};
}

}  // namespace cordon::cedar
