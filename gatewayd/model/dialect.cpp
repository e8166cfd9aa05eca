#include "gatewayd/model/dialect.hpp"

#include <algorithm>
#include <utility>

namespace cordon::model {

const DialectTable& table_of(Dialect dialect) {
    constexpr std::array tables{chat_table, responses_table, messages_table, gemini_table};
    static_assert(tables.size() == dialect_count);
    return tables.at(std::to_underlying(dialect))();
}

Event error_event(Dialect dialect, json::Value body) {
    const ReplyRules& rules = table_of(dialect).replies;
    if (rules.dress_error != nullptr) rules.dress_error(body);
    return {.name = std::string(rules.error_event), .data = json::dump(body)};
}

Features features_named(const std::vector<std::string>& names) {
    Features granted = 0;
    for (std::size_t bit = 0; bit < feature_names.size(); ++bit) {
        if (std::ranges::find(names, feature_names.at(bit)) != names.end()) granted |= 1U << bit;
    }
    return granted;
}

bool fits_pattern(std::string_view pattern, std::string_view word) {
    if (pattern.ends_with('*')) return word.starts_with(pattern.substr(0, pattern.size() - 1));
    return std::ranges::equal(pattern, word,
                              [](char p, char c) { return p == '#' ? c >= '0' && c <= '9' : p == c; });
}

std::string_view pattern_for(std::string_view list, std::string_view word) {
    while (!list.empty()) {
        const std::string_view pattern = take_word(list);
        if (fits_pattern(pattern, word)) return pattern;
    }
    return {};
}

std::string_view take_word(std::string_view& list, char separator) {
    const std::string_view word = list.substr(0, list.find(separator));
    list.remove_prefix(std::min(word.size() + 1, list.size()));
    return word;
}

}  // namespace cordon::model
