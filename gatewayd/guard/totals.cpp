#include "gatewayd/guard/totals.hpp"

#include <algorithm>
#include <charconv>

#include "common/json/json.hpp"

namespace cordon::gatewayd {

std::optional<std::int64_t> read_amount(std::string_view digits) {
    constexpr std::size_t longest = 64;
    constexpr int places = 4;
    if (digits.empty() || digits.size() > longest || digits.starts_with('-')) return std::nullopt;

    std::int8_t exponent = 0;
    const std::size_t mark = digits.find_first_of("eE");
    if (mark != digits.npos) {
        std::string_view power = digits.substr(mark + 1);
        if (power.starts_with('+')) power.remove_prefix(1);
        if (std::from_chars(power.begin(), power.end(), exponent).ec != std::errc{}) return std::nullopt;
    }
    std::string figures(digits.substr(0, mark));
    const auto whole_figures = static_cast<int>(std::min(figures.find('.'), figures.size()));
    std::erase(figures, '.');

    const auto kept = static_cast<std::size_t>(std::max(whole_figures + exponent + places, 0));
    const bool has_remainder = figures.find_first_not_of('0', kept) != figures.npos;
    figures.resize(kept, '0');
    figures.insert(0, "0");
    std::int64_t amount = 0;
    if (std::from_chars(figures.data(), figures.data() + figures.size(), amount).ec != std::errc{} ||
        __builtin_add_overflow(amount, has_remainder ? 1 : 0, &amount)) {
        return std::nullopt;
    }
    return amount;
}

std::expected<Totals, std::string> add_amounts(Totals before, const std::vector<std::string>& names,
                                               std::string_view object) {
    if (names.empty()) return before;
    const json::Value arguments = json::parse(object, {.levels = 1}).value_or(json::Value());
    for (const std::string& name : names) {
        // A server that folds case could obey "Amount" while "amount" was counted.
        const auto spellings = std::ranges::count_if(arguments.object(), [&name](const json::Member& member) {
            return json::fold_case(member.key) == json::fold_case(name);
        });
        const auto amount = read_amount(arguments[name].digits());
        if (spellings != 1 || !amount || __builtin_add_overflow(before[name], *amount, &before[name])) {
            return std::unexpected("\"" + name + "\" must be given once, as a number of 0 or more.");
        }
    }
    return before;
}

}  // namespace cordon::gatewayd
