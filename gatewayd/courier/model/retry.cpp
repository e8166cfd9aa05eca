#include "gatewayd/courier/model/retry.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>

namespace cordon::courier {
namespace {

namespace chrono = std::chrono;

std::optional<double> parse_amount(std::string_view text) {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
    if (error != std::errc{} || end != text.end() || !std::isfinite(amount) || amount < 0)
        return std::nullopt;
    return amount;
}

// Not timegm, which opens the time zone's file.
std::optional<double> seconds_until(const std::string& date, chrono::system_clock::time_point now) {
    std::tm parts{};
    const char* const end = ::strptime(date.c_str(), "%a, %d %b %Y %T GMT", &parts);
    if (end == nullptr || *end != '\0') return std::nullopt;
    const chrono::sys_days day = chrono::year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
    const chrono::sys_seconds then =
        day + chrono::hours(parts.tm_hour) + chrono::minutes(parts.tm_min) + chrono::seconds(parts.tm_sec);
    return static_cast<double>((then - chrono::floor<chrono::seconds>(now)).count());
}

std::string wait_line(std::string_view name, std::optional<double> amount, std::int64_t most) {
    if (!amount) return "";
    const double bounded = std::clamp(std::ceil(*amount), 0.0, static_cast<double>(most));
    return std::string(name) + ':' + std::to_string(static_cast<std::int64_t>(bounded)) + '\n';
}

}  // namespace

std::string retry_headers(const RetryAdvice& advice, chrono::system_clock::time_point now) {
    std::optional<double> seconds = parse_amount(advice.after);
    if (!seconds) seconds = seconds_until(advice.after, now);
    std::string lines = wait_line("retry-after", seconds, max_retry_wait.count());
    lines += wait_line("retry-after-ms", parse_amount(advice.after_ms),
                       chrono::milliseconds(max_retry_wait).count());
    if (advice.should_retry == "true" || advice.should_retry == "false")
        lines += "x-should-retry:" + advice.should_retry + '\n';
    return lines;
}

}  // namespace cordon::courier
