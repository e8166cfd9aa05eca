#include "common/text/suggest.hpp"

#include <fmt/ranges.h>

#include <algorithm>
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

}  // namespace

std::string suggest(std::string_view word, const Words& words) {
    if (words.empty()) return "none is defined";
    const std::string folded = json::fold_case(word.substr(0, 128));
    const auto distance = [&folded](std::string_view other) {
        return folded.size() > 2 && other.contains(folded) ? 1
                                                           : edit_distance(folded, json::fold_case(other));
    };
    const std::string_view nearest = *std::ranges::min_element(words, {}, distance);
    if (distance(nearest) <= 2 || words.size() > 20) return fmt::format("did you mean \"{}\"?", nearest);
    return fmt::format("the nearest is \"{}\"; valid here: {}", nearest, fmt::join(words, ", "));
}

}  // namespace cordon
