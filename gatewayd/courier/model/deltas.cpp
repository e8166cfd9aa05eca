#include "gatewayd/courier/model/deltas.hpp"

#include <algorithm>

namespace cordon::courier {
namespace {

// Compatible providers borrow each other's members, so all count in every dialect.
constexpr auto text_members =
    std::to_array<std::string_view>({"content", "text", "delta", "arguments", "partial_json", "thinking",
                                     "reasoning", "reasoning_content", "refusal", "transcript", "summary"});
// These say which of several texts a delta belongs to.
constexpr std::array index_members{"index", "output_index", "content_index"};

// More than a piece takes in its longest spelling.
constexpr std::size_t longest_word = 256;

}  // namespace

// `text` is a number that is the same for every delta of one text.
DeltaSearch::Found DeltaSearch::search(const json::Value& value, std::string_view name, std::size_t text) {
    if (value.is_string()) {
        const auto kind =
            static_cast<std::size_t>(std::ranges::find(text_members, name) - text_members.begin());
        if (kind == text_members.size()) return Found::nothing;
        return append(words_.at((text * text_members.size() + kind) % words_.size()), value.string());
    }
    for (const char* member : index_members) {
        if (const auto index = value[member].integer()) text = text * 5 + static_cast<std::size_t>(*index);
    }
    Found found = Found::nothing;
    for (const json::Value& item : value.array()) found = std::max(found, search(item, name, text));
    for (const json::Member& member : value.object())
        found = std::max(found, search(member.value, member.key, text));
    return found;
}

DeltaSearch::Found DeltaSearch::append(std::string& word, std::string_view delta) const {
    if (delta.empty()) return Found::nothing;
    // The redactor has searched each delta by itself.
    if (!word.empty() && redactor_.holds_piece(word + std::string(delta.substr(0, longest_word))))
        return Found::key;
    word += delta.substr(delta.size() - std::min(delta.size(), longest_word));
    std::size_t begin = word.size();
    while (begin > 0 && word.size() - begin < longest_word && redactor_.in_word(word[begin - 1])) --begin;
    word.erase(0, begin);
    // Nearly every delta ends in a short word, and a word without end must not stall the stream.
    const bool waits = word.size() >= redactor_.shortest_piece() / 2 && word.size() < longest_word;
    if (!waits) return Found::nothing;
    return word.size() > delta.size() ? Found::longer_word : Found::long_word;
}

}  // namespace cordon::courier
