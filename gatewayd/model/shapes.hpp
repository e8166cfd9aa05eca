// The allow lists of the request filter. A request is a tree of places; an object passes only if a
// shape of its place has its `type`, and then keeps only the members that this shape lists.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gatewayd/model/filter.hpp"

namespace cordon::model {

using Features = unsigned;

// One bit each, in the order of feature_names.
namespace feature {
inline constexpr Features web_search = 1, remote_mcp = 2, code_execution = 4, remote_urls = 8, store = 16;
inline constexpr Features never = 32;            // Known, and no word allows it.
inline constexpr Features named_in_fields = 64;  // No word allows it, but its path in `fields` does.
}  // namespace feature

inline Features features_named(const std::vector<std::string>& names) {
    Features granted = 0;
    for (std::size_t bit = 0; bit < feature_names.size(); ++bit) {
        if (std::ranges::find(names, feature_names[bit]) != names.end()) granted |= 1U << bit;
    }
    return granted;
}

enum class Place : std::uint8_t {
    anything,
    scalars,  // One, or a list of them.
    url,      // A data: URL, or one that the provider would fetch.
    bytes,    // The same, or bare base64. Some servers take a URL where the API says base64.
    request,
    message,
    part,
    source,
    audio,
    file,
    call,
    tool,
    tool_choice,
    tool_list,
    tool_change,
    definition,
    container,
    network,
    reasoning,
    context,
    // Only in extensions.
    routing,
    plugin,
    thinking,
    thought,
    switches,
    google,
    cache,
};

// What happens to something whose feature is not granted.
enum class Otherwise : std::uint8_t { refuse, remove };

// Lists of words below are separated by single spaces.
struct Field {
    std::string_view keys;
    Place place = Place::anything;  // Of the value, or of each entry if it is a list.
    Features needs = 0;
    Otherwise otherwise = Otherwise::refuse;
    std::string_view restrictive;  // Values that ask the provider for less, and so need no feature.
};

// A member that some providers add to every shape of a place. If `fields` names it, it passes unread.
struct Extension {
    Place within;
    Field field;
};

struct Shape {
    Place place;
    std::string_view types;    // Values of `type`: "-" stands for none, '#' for a digit, "*" for any.
    std::string_view strings;  // Instead of `types`: the bare strings that this row admits.
    std::string_view plain;    // Members that hold a scalar or a list of scalars.
    std::string_view opaque;  // Members that pass unread: schemas, arguments, settings that name no resource.
    std::array<Field, 9> fields;
    Features needs = 0;
    Otherwise otherwise = Otherwise::refuse;  // Only a list's entry can be removed.
};

[[nodiscard]] std::span<const Shape> chat_shapes();
[[nodiscard]] std::span<const Shape> responses_shapes();
[[nodiscard]] std::span<const Shape> anthropic_shapes();
[[nodiscard]] std::span<const Extension> extensions();
[[nodiscard]] std::span<const Shape> extension_shapes();

// Whether `word` fits the pattern, in which '#' stands for a digit.
inline bool fits_pattern(std::string_view pattern, std::string_view word) {
    return std::ranges::equal(pattern, word,
                              [](char p, char c) { return p == '#' ? c >= '0' && c <= '9' : p == c; });
}

inline bool is_listed(std::string_view list, std::string_view word) {
    while (!list.empty()) {
        const std::string_view pattern = list.substr(0, list.find(' '));
        if (pattern == "*" || fits_pattern(pattern, word)) return true;
        list.remove_prefix(std::min(pattern.size() + 1, list.size()));
    }
    return false;
}

}  // namespace cordon::model
