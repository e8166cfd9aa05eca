#include "gatewayd/guard/cedar/extensions.hpp"

#include <arpa/inet.h>

#include <charconv>
#include <chrono>

namespace cordon::cedar {
namespace {

// Reads text from the left. A mismatch is remembered, so callers check once, at the end.
class Scanner {
public:
    explicit Scanner(std::string_view text) : rest_(text) {}

    [[nodiscard]] std::size_t left() const { return rest_.size(); }
    [[nodiscard]] bool matched() const { return good_ && rest_.empty(); }

    bool accept(std::string_view word) {
        if (!rest_.starts_with(word)) return false;
        rest_.remove_prefix(word.size());
        return true;
    }

    void reject() { good_ = false; }

    void expect(std::string_view word) {
        if (!accept(word)) reject();
    }

    // One or more digits.
    std::uint64_t number() {
        std::uint64_t value = 0;
        const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
        good_ = good_ && error == std::errc{};
        rest_ = {end, rest_.end()};
        return value;
    }

    // Exactly `width` digits.
    int field(std::size_t width, int largest) {
        const std::size_t before = left();
        const std::uint64_t value = number();
        good_ = good_ && before - left() == width && std::cmp_less_equal(value, largest);
        return good_ ? static_cast<int>(value) : 0;
    }

private:
    std::string_view rest_;
    bool good_ = true;
};

// "hh:mm:ss", optional ".SSS", then "Z" or an offset: milliseconds from that day's midnight in UTC.
std::int64_t scan_time(Scanner& in) {
    std::int64_t time = in.field(2, 23) * hour_ms;
    in.expect(":");
    time += in.field(2, 59) * minute_ms;
    in.expect(":");
    time += in.field(2, 59) * second_ms;
    if (in.accept(".")) time += in.field(3, 999);
    if (in.accept("Z")) return time;
    const bool west = in.accept("-");
    if (!west) in.expect("+");
    const int hhmm = in.field(4, 2359);
    if (hhmm % 100 > 59) in.reject();
    const std::int64_t offset = hhmm / 100 * hour_ms + hhmm % 100 * minute_ms;
    return west ? time + offset : time - offset;
}

}  // namespace

std::optional<Value> narrow(Kind kind, Wide number) {
    if (number < INT64_MIN || number > INT64_MAX) return std::nullopt;
    return Value(kind, static_cast<std::int64_t>(number));
}

std::optional<Value> parse_ip(std::string_view text) {
    const std::size_t slash = text.find('/');
    const std::string address(text.substr(0, slash));
    Ip ip{.v6 = address.contains(':')};
    // inet_pton would stop at a NUL, and would take the dotted tail that Cedar refuses in IPv6.
    if (address.contains('\0') || (ip.v6 && address.contains('.'))) return std::nullopt;
    if (inet_pton(ip.v6 ? AF_INET6 : AF_INET, address.c_str(), ip.bytes.data()) != 1) return std::nullopt;
    ip.prefix = ip.v6 ? 128 : 32;
    if (slash != std::string_view::npos) {
        const std::string_view digits = text.substr(slash + 1);
        Scanner in(digits);
        ip.prefix = in.field(digits.size(), ip.prefix);
        if (!in.matched() || (digits.size() > 1 && digits.front() == '0')) return std::nullopt;
    }
    return Value(ip);
}

std::optional<Value> parse_decimal(std::string_view text) {
    Scanner in(text);
    const bool negative = in.accept("-");
    const Wide whole = in.number();
    in.expect(".");
    const std::size_t places = in.left();
    Wide fraction = in.number();
    if (!in.matched() || places > 4) return std::nullopt;
    for (std::size_t place = places; place < 4; ++place) fraction *= 10;
    const Wide size = whole * 10000 + fraction;
    return narrow(Kind::decimal, negative ? -size : size);
}

std::optional<Value> parse_datetime(std::string_view text) {
    Scanner in(text);
    const std::chrono::year year(in.field(4, 9999));
    in.expect("-");
    const int month = in.field(2, 12);
    in.expect("-");
    const std::chrono::year_month_day date = year / month / in.field(2, 31);
    const std::int64_t time = in.accept("T") ? scan_time(in) : 0;
    if (!in.matched() || !date.ok()) return std::nullopt;
    return Value(Kind::datetime, std::chrono::sys_days(date).time_since_epoch().count() * day_ms + time);
}

std::optional<Value> parse_duration(std::string_view text) {
    Scanner in(text);
    const bool negative = in.accept("-");
    Wide total = 0;
    std::int64_t previous = INT64_MAX;
    do {
        const Wide count = in.number();
        const std::int64_t unit = in.accept("ms")  ? 1
                                  : in.accept("s") ? second_ms
                                  : in.accept("m") ? minute_ms
                                  : in.accept("h") ? hour_ms
                                  : in.accept("d") ? day_ms
                                                   : 0;
        // Units come largest first, and each at most once.
        if (unit == 0 || unit >= previous) return std::nullopt;
        previous = unit;
        total += count * unit;
    } while (in.left() > 0);
    if (!in.matched()) return std::nullopt;
    return narrow(Kind::duration, negative ? -total : total);
}

}  // namespace cordon::cedar
