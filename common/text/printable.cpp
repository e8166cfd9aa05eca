#include "common/text/printable.hpp"

#include <algorithm>

namespace cordon {

std::string printable(std::string_view text) {
    const auto byte = [&text](std::size_t at) { return static_cast<unsigned char>(text[at]); };
    std::string out;
    while (!text.empty()) {
        const unsigned char first = byte(0);
        const std::size_t width = first < 0x80   ? 1
                                  : first < 0xc2 ? 0
                                  : first < 0xe0 ? 2
                                  : first < 0xf0 ? 3
                                                 : 4;
        const bool whole = width != 0 && first < 0xf5 && width <= text.size() &&
                           std::ranges::all_of(
                               text.substr(1, width - 1), [](char c) { return (c & 0xc0) == 0x80; }) &&
                           !(first == 0xe0 && byte(1) < 0xa0) && !(first == 0xed && byte(1) >= 0xa0) &&
                           !(first == 0xf0 && byte(1) < 0x90) && !(first == 0xf4 && byte(1) >= 0x90);
        const bool c0 = (first < 0x20 && first != '\n' && first != '\t') || first == 0x7f;
        const bool c1 = whole && first == 0xc2 && byte(1) < 0xa0;
        if (text.starts_with("\r\n")) {
            // The terminal ends the line by itself.
        } else if (!whole || c0 || c1) {
            out.append("\\u00").append(to_hex(text.substr(c1 ? 1 : 0, 1)));
        } else {
            out.append(text.substr(0, width));
        }
        text.remove_prefix(whole ? width : 1);
    }
    return out;
}

std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    for (const char c : bytes) hex.append({digits[c >> 4 & 15], digits[c & 15]});
    return hex;
}

}  // namespace cordon
