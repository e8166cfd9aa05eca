#include "common/text/suggest.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include "common/json/json.hpp"

namespace cordon {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t best =
                std::min({row[i] + 1, row[i - 1] + 1, diagonal + (c == b[i - 1] ? 0 : 1)});
            diagonal = std::exchange(row[i], best);
        }
    }
    return row.back();
}

bool is_within_slips(std::string_view a, std::string_view b, std::size_t slips) {
    const auto same = std::ranges::mismatch(a, b).in1 - a.begin();
    a.remove_prefix(same);
    b.remove_prefix(same);
    if (a.empty() || b.empty()) return a.size() + b.size() <= slips;
    if (slips == 0) return false;
    const auto rest = [&](std::size_t from_a, std::size_t from_b) {
        return is_within_slips(a.substr(from_a), b.substr(from_b), slips - 1);
    };
    const bool swapped = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
    return rest(1, 1) || rest(1, 0) || rest(0, 1) || (swapped && rest(2, 2));
}

}  // namespace

std::string bare_name(std::string_view name) {
    std::string bare = json::fold_case(name);
    std::erase_if(bare, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
    return bare;
}

bool is_near_spelling(std::string_view name, std::string_view other, std::size_t slips) {
    // A letter of another alphabet counts as one, whatever its bytes.
    const auto letters = [](std::string_view text) {
        std::string bare = bare_name(text);
        std::erase_if(bare, [](unsigned char c) { return (c & 0xc0) == 0x80; });
        return bare;
    };
    if (bare_name(name) == bare_name(other)) return true;
    const std::string a = letters(name);
    const std::string b = letters(other);
    const std::size_t allowed = std::min(slips, std::max(a.size(), b.size()) / 4);
    return allowed > 0 && is_within_slips(a, b, allowed);
}

std::string suggest(std::string_view word, const Words& words) {
    if (words.empty()) return "none is defined";
    const std::string folded = json::fold_case(word.substr(0, 128));
    const auto distance = [&folded](std::string_view other) {
        return folded.size() > 2 && other.contains(folded) ? 1
                                                           : edit_distance(folded, json::fold_case(other));
    };
    const std::string_view nearest = *std::ranges::min_element(words, {}, distance);
    if (distance(nearest) <= 2 || words.size() > 30) return fmt::format("did you mean \"{}\"?", nearest);
    return fmt::format("the nearest is \"{}\"; valid here: {}", nearest, fmt::join(words, ", "));
}

}  // namespace cordon
