#include "common/text/printable.hpp"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <array>

namespace cordon {
namespace {

struct CodePoints {
    char32_t first, last;
};

// Unicode's format characters (Cf), line and paragraph separators, and default ignorable code points.
constexpr auto unseen = std::to_array<CodePoints>({
    {0x00ad, 0x00ad},   {0x034f, 0x034f},   {0x0600, 0x0605},   {0x061c, 0x061c},   {0x06dd, 0x06dd},
    {0x070f, 0x070f},   {0x0890, 0x0891},   {0x08e2, 0x08e2},   {0x115f, 0x1160},   {0x17b4, 0x17b5},
    {0x180b, 0x180f},   {0x200b, 0x200f},   {0x2028, 0x202e},   {0x2060, 0x206f},   {0x3164, 0x3164},
    {0xfe00, 0xfe0f},   {0xfeff, 0xfeff},   {0xffa0, 0xffa0},   {0xfff0, 0xfffb},   {0x110bd, 0x110bd},
    {0x110cd, 0x110cd}, {0x13430, 0x1343f}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff},
});

bool is_control(char32_t point) {
    if (point == '\n' || point == '\t') return false;
    return point < 0x20 || (point >= 0x7f && point < 0xa0);
}

bool is_control_or_unseen(char32_t point) {
    if (point < unseen.front().first) return is_control(point);
    return std::ranges::any_of(
        unseen, [point](CodePoints range) { return point >= range.first && point <= range.last; });
}

void append_escape(std::string& out, char32_t point) {
    const auto append_unit = [&out](char32_t unit) {
        out.append("\\u").append(to_hex(std::string{static_cast<char>(unit >> 8), static_cast<char>(unit)}));
    };
    if (point < 0x10000) return append_unit(point);
    append_unit(0xd800 + ((point - 0x10000) >> 10));
    append_unit(0xdc00 + (point & 0x3ff));
}

void append_valid(std::string& out, std::string_view text, bool (*must_escape)(char32_t)) {
    for (const char* next = text.begin(); next != text.end();) {
        const char* start = next;
        const char32_t point = utf8::unchecked::next(next);
        // The terminal ends the line by itself.
        if (point == '\r' && next != text.end() && *next == '\n') continue;
        if (must_escape(point)) {
            append_escape(out, point);
        } else {
            out.append(start, next);
        }
    }
}

std::string escaped(std::string_view text, bool (*must_escape)(char32_t)) {
    std::string out;
    while (true) {
        const char* invalid = utf8::find_invalid(text.begin(), text.end());
        append_valid(out, {text.begin(), invalid}, must_escape);
        if (invalid == text.end()) return out;
        append_escape(out, static_cast<unsigned char>(*invalid));
        text = {invalid + 1, text.end()};
    }
}

}  // namespace

std::string printable(std::string_view text) {
    return escaped(text, is_control);
}

std::string visible(std::string_view text) {
    return escaped(text, is_control_or_unseen);
}

std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    for (const char c : bytes) hex.append({digits[c >> 4 & 15], digits[c & 15]});
    return hex;
}

}  // namespace cordon
