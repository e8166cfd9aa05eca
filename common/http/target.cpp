#include "common/http/target.hpp"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

namespace cordon::http {
namespace {

using std::unexpected;

constexpr std::string_view unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
// Not ";" or "+", which some servers take for a separator and a space.
constexpr std::string_view plain_in_paths = "@:,=!$&'()";

// Characters that Unicode normalization, or a Windows code page, turns into dots and slashes.
constexpr std::array<std::string_view, 8> lookalikes{"\u2024", "\u2025", "\ufe30", "\ufe52",
                                                     "\ufe68", "\uff0e", "\uff0f", "\uff3c"};

// The byte that `text` spells if it starts with "%" and two hex digits.
std::optional<char> leading_escape(std::string_view text) {
    if (!text.starts_with('%') || text.size() < 3) return std::nullopt;
    const std::string_view digits = text.substr(1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) return std::nullopt;
    return static_cast<char>(byte);
}

std::optional<std::string> decode(std::string_view text) {
    std::string plain;
    while (!text.empty()) {
        const auto escaped = leading_escape(text);
        if (text[0] == '%' && !escaped) return std::nullopt;
        plain += escaped.value_or(text[0]);
        text.remove_prefix(escaped ? 3 : 1);
    }
    return plain;
}

std::string encode(std::string_view text, std::string_view also_plain = {}) {
    constexpr std::string_view hex = "0123456789ABCDEF";
    std::string spelled;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        if (unreserved.contains(c) || also_plain.contains(c)) {
            spelled += c;
        } else {
            spelled += {'%', hex[byte >> 4], hex[byte & 15]};
        }
    }
    return spelled;
}

// Why a decoded segment could be read as something else, or "".
std::string_view flaw_in(std::string_view segment) {
    if (!utf8::is_valid(segment.begin(), segment.end())) return "a path that is not UTF-8";
    for (std::size_t at = 0; at < segment.size(); ++at) {
        const auto c = static_cast<unsigned char>(segment[at]);
        if (c < ' ' || c == 0x7f) return "a control character in the path";
        if (c == '\\') return "a backslash in the path";
        // A server behind a proxy may decode the path a second time.
        if (c == '?' || c == '#') return "an encoded ? or # in the path";
        if (leading_escape(segment.substr(at)) || segment.substr(at).starts_with("%u"))
            return "a path that is encoded twice";
    }
    for (const std::string_view lookalike : lookalikes) {
        if (segment.contains(lookalike)) return "a lookalike of a dot or slash in the path";
    }
    // To some servers an encoded slash is a slash, "..;x" is "..", and so is ".. ".
    if (segment.empty() || segment.ends_with('/')) return "a doubled slash";
    while (!segment.empty()) {
        std::string_view part = take_until(segment, '/');
        if (part.empty()) return "a doubled slash";
        if (take_until(part, ';').find_first_not_of(". ") == part.npos) return "a dot segment";
    }
    return {};
}

std::expected<std::string, std::string_view> normalize_path(std::string_view path, bool wildcards) {
    if (!path.empty() && !path.starts_with('/')) return unexpected("a path that does not start with /");
    const bool trailing_slash = path.empty() || path.ends_with('/');
    path.remove_prefix(path.empty() ? 0 : 1);
    const std::string also_plain = std::string(plain_in_paths) + (wildcards ? "*" : "");
    std::string normal;
    while (!path.empty()) {
        const auto segment = decode(take_until(path, '/'));
        if (!segment) return unexpected("a malformed % escape");
        if (const std::string_view flaw = flaw_in(*segment); !flaw.empty()) return unexpected(flaw);
        normal += '/' + encode(*segment, also_plain);
    }
    return trailing_slash ? normal + '/' : normal;
}

std::expected<std::vector<QueryParameter>, std::string_view> read_query(std::string_view query) {
    std::vector<QueryParameter> parameters;
    while (!query.empty()) {
        std::string_view field = take_until(query, '&');
        if (field.empty()) continue;
        const bool has_value = field.contains('=');
        const auto name = decode_field(take_until(field, '='));
        const auto value = decode_field(field);
        if (!name || !value) return unexpected("a malformed % escape");
        const std::string both = *name + '=' + *value;
        if (!utf8::is_valid(both.begin(), both.end()) || both.contains('\0'))
            return unexpected("a query that is not UTF-8 text");
        if (overrides_method(*name)) return unexpected("a method override");
        parameters.push_back({*name, has_value ? value : std::nullopt});
    }
    return parameters;
}

}  // namespace

std::string Target::text() const {
    std::string whole = path;
    char separator = '?';
    for (const auto& [name, value] : query) {
        whole += separator + encode(name, "$");
        if (value) whole += '=' + encode(*value, ",:/@");
        separator = '&';
    }
    return whole;
}

std::expected<Target, std::string_view> normalize(std::string_view target, bool wildcards) {
    if (target.size() > max_target) return unexpected("a path and query of more than 8 KiB");
    if (target.contains('#')) return unexpected("a fragment");
    auto path = normalize_path(take_until(target, '?'), wildcards);
    if (!path) return unexpected(path.error());
    auto query = read_query(target);
    if (!query) return unexpected(query.error());
    Target normal{std::move(*path), std::move(*query)};
    if (normal.text().size() > max_target) return unexpected("a path and query of more than 8 KiB");
    return normal;
}

bool repeats_a_parameter(std::string_view target) {
    take_until(target, '?');
    const auto query = read_query(target);
    std::set<std::string_view> names;
    return query && std::ranges::any_of(*query, [&names](const QueryParameter& parameter) {
               return !names.insert(parameter.name).second && !parameter.name.ends_with("[]");
           });
}

bool overrides_method(std::string_view name) {
    // PHP drops leading spaces, and reads "." and "[" as "_".
    name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
    std::string folded(name);
    for (char& c : folded) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
        if (c == '.' || c == '[' || c == '-') c = '_';
    }
    constexpr std::array<std::string_view, 6> known{"_method",       "_httpmethod",
                                                    "$httpmethod",   "x_method_override",
                                                    "x_http_method", "x_http_method_override"};
    return std::ranges::count(known, folded) != 0;
}

std::optional<std::string> decode_field(std::string_view text) {
    std::string spaced(text);
    std::ranges::replace(spaced, '+', ' ');
    return decode(spaced);
}

std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view front = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(front.size() + 1, text.size()));
    return front;
}

}  // namespace cordon::http
