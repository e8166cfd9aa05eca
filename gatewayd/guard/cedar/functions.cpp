#include "gatewayd/guard/cedar/functions.hpp"

#include <algorithm>
#include <functional>

#include "gatewayd/guard/cedar/extensions.hpp"

namespace cordon::cedar {
namespace {

using Outcome = std::optional<Value>;
using In = const Value&;

// Both walk the smaller set, so a huge argument costs little against a short list.
Outcome contains_all(In set, In wanted) {
    return make_bool(wanted.set().size() <= set.set().size() &&
                     std::ranges::all_of(wanted.set(), [&](In element) { return set.contains(element); }));
}

Outcome contains_any(In set, In wanted) {
    if (wanted.set().size() > set.set().size()) return contains_any(wanted, set);
    return make_bool(std::ranges::any_of(wanted.set(), [&](In element) { return set.contains(element); }));
}

bool within(const Ip& inner, const Ip& outer) {
    if (inner.v6 != outer.v6 || inner.prefix < outer.prefix) return false;
    for (int bit = 0; bit < outer.prefix; ++bit) {
        if (((inner.bytes[bit / 8] ^ outer.bytes[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
    }
    return true;
}

Outcome is_loopback(In value, In) {
    constexpr Ip v4{false, {127}, 8};
    constexpr Ip v6{true, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, 128};
    return make_bool(within(value.ip(), v4) || within(value.ip(), v6));
}

Outcome is_multicast(In value, In) {
    return make_bool(within(value.ip(), {false, {224}, 4}) || within(value.ip(), {true, {0xff}, 8}));
}

// Never negative: before 1970 a day still starts at its own midnight.
std::int64_t time_of_day(In datetime) {
    return (datetime.number() % day_ms + day_ms) % day_ms;
}

template <Outcome (*parse)(std::string_view)>
constexpr Function constructor(std::string_view name) {
    return {name, Style::constructor, 1, Kind::string, {}, [](In text, In) { return parse(text.string()); }};
}

template <class Compare>
constexpr Function decimal_order(std::string_view name) {
    return {name, Style::extension_method, 2, Kind::decimal, Kind::decimal, [](In a, In b) -> Outcome {
                return make_bool(Compare{}(a.number(), b.number()));
            }};
}

template <std::int64_t unit>
constexpr Function duration_in(std::string_view name) {
    return {name, Style::extension_method,
            1,    Kind::duration,
            {},   [](In a, In) -> Outcome { return make_long(a.number() / unit); }};
}

// clang-format off
constexpr Function function_table[] = {
    {"contains", Style::set_method, 2, Kind::set, {},
     [](In a, In b) -> Outcome { return make_bool(a.contains(b)); }},
    {"containsAll", Style::set_method, 2, Kind::set, Kind::set, contains_all},
    {"containsAny", Style::set_method, 2, Kind::set, Kind::set, contains_any},
    {"isEmpty", Style::set_method, 1, Kind::set, {},
     [](In a, In) -> Outcome { return make_bool(a.set().empty()); }},

    constructor<parse_ip>("ip"),
    {"isIpv4", Style::extension_method, 1, Kind::ip, {},
     [](In a, In) -> Outcome { return make_bool(!a.ip().v6); }},
    {"isIpv6", Style::extension_method, 1, Kind::ip, {},
     [](In a, In) -> Outcome { return make_bool(a.ip().v6); }},
    {"isLoopback", Style::extension_method, 1, Kind::ip, {}, is_loopback},
    {"isMulticast", Style::extension_method, 1, Kind::ip, {}, is_multicast},
    {"isInRange", Style::extension_method, 2, Kind::ip, Kind::ip,
     [](In a, In b) -> Outcome { return make_bool(within(a.ip(), b.ip())); }},

    constructor<parse_decimal>("decimal"),
    decimal_order<std::less<>>("lessThan"),
    decimal_order<std::less_equal<>>("lessThanOrEqual"),
    decimal_order<std::greater<>>("greaterThan"),
    decimal_order<std::greater_equal<>>("greaterThanOrEqual"),

    constructor<parse_datetime>("datetime"),
    {"offset", Style::extension_method, 2, Kind::datetime, Kind::duration,
     [](In a, In b) { return narrow(Kind::datetime, Wide{a.number()} + b.number()); }},
    {"durationSince", Style::extension_method, 2, Kind::datetime, Kind::datetime,
     [](In a, In b) { return narrow(Kind::duration, Wide{a.number()} - b.number()); }},
    {"toDate", Style::extension_method, 1, Kind::datetime, {},
     [](In a, In) { return narrow(Kind::datetime, Wide{a.number()} - time_of_day(a)); }},
    {"toTime", Style::extension_method, 1, Kind::datetime, {},
     [](In a, In) { return narrow(Kind::duration, time_of_day(a)); }},

    constructor<parse_duration>("duration"),
    duration_in<1>("toMilliseconds"),
    duration_in<second_ms>("toSeconds"),
    duration_in<minute_ms>("toMinutes"),
    duration_in<hour_ms>("toHours"),
    duration_in<day_ms>("toDays"),
};
// clang-format on

}  // namespace

std::optional<Value> Function::call(const Value& left, const Value* right) const {
    if (first == Kind::decimal && left.is(Kind::total)) return call({Kind::decimal, left.number()}, right);
    if (second == Kind::decimal && right != nullptr && right->is(Kind::total)) {
        const Value decimal(Kind::decimal, right->number());
        return call(left, &decimal);
    }
    if (operands != (right != nullptr ? 2U : 1U) || !left.is(first)) return std::nullopt;
    if (right == nullptr) return body(left, left);
    if (second && !right->is(*second)) return std::nullopt;
    return body(left, *right);
}

const Function* find_function(std::string_view name) {
    const auto* found = std::ranges::find(function_table, name, &Function::name);
    return found != std::end(function_table) ? found : nullptr;
}

}  // namespace cordon::cedar
