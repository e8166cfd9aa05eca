#include "gatewayd/guard/cedar/conversion.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>

#include "common/sys/pace.hpp"

namespace cordon::cedar {
namespace {

constexpr std::array<std::string_view, 5> words_for_true{"true", "yes", "on", "t", "y"};
constexpr std::array<std::string_view, 5> words_for_false{"false", "no", "off", "f", "n"};

// The shortest text that gives this number, unless it is a whole one.
Value single_form_of(double number) {
    if (std::trunc(number) == number && std::abs(number) < std::ldexp(1, 63))
        return make_long(static_cast<std::int64_t>(number));
    std::array<char, 32> text{};
    return make_string({text.data(), std::to_chars(text.begin(), text.end(), number).ptr});
}

std::optional<Value> number_spelled_by(std::string_view spelling) {
    std::string text = json::fold_case(spelling);
    // Python reads " 1_000 " as 1000.
    std::erase_if(text, [](char c) { return std::string_view("_ \t\r\n\f\v").contains(c); });
    if (text.empty()) return std::nullopt;
    if (std::ranges::count(words_for_true, text) != 0) return make_long(1);
    if (std::ranges::count(words_for_false, text) != 0) return make_long(0);

    // As an integer first, because a double cannot hold every one of them.
    const char* const end = text.c_str() + text.size();
    char* read_up_to = nullptr;
    errno = 0;
    const std::int64_t integer = std::strtoll(text.c_str(), &read_up_to, 10);
    if (read_up_to == end && errno == 0) return make_long(integer);
    const double real = std::strtod(text.c_str(), &read_up_to);
    return read_up_to == end && std::isfinite(real) ? std::optional(single_form_of(real)) : std::nullopt;
}

bool holds_number_or_flag(const Value& value) {
    if (value.is(Kind::set)) return std::ranges::any_of(value.set(), holds_number_or_flag);
    if (value.is(Kind::record))
        return std::ranges::any_of(value.record(), holds_number_or_flag, &Record::value_type::second);
    return value.is(Kind::integer) || value.is(Kind::boolean) || value.was_number();
}

Value as_numbers(const Value& value) {
    pace();
    if (value.is(Kind::boolean)) return make_long(value.number());
    if (value.is(Kind::string)) return number_spelled_by(value.string()).value_or(value);
    if (value.is(Kind::set)) {
        Set elements;
        for (const Value& element : value.set()) elements.push_back(as_numbers(element));
        return Value(std::move(elements));
    }
    if (!value.is(Kind::record)) return value;
    Record members;
    for (const auto& [key, member] : value.record()) members.emplace_back(key, as_numbers(member));
    return make_record(std::move(members));
}

}  // namespace

void convert_for_comparison(Value& left, Value& right) {
    if (!holds_number_or_flag(left) && !holds_number_or_flag(right)) return;
    left = as_numbers(left);
    right = as_numbers(right);
}

}  // namespace cordon::cedar
