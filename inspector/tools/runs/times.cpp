#include "inspector/tools/runs/times.hpp"

#include <array>
#include <charconv>
#include <ctime>

#include "common/text/failure.hpp"

namespace cordon::inspector {
namespace {

using std::chrono::milliseconds;

std::optional<milliseconds> parse_age(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, double>, 6> units{
        {{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}, {"d", 864e5}, {"w", 7 * 864e5}}};
    constexpr double most = 100'000;
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (error != std::errc{} || !(number >= 0 && number <= most)) return std::nullopt;
    for (const auto& [name, factor] : units) {
        if (std::string_view(end, text.end()) == name)
            return milliseconds(static_cast<std::int64_t>(number * factor));
    }
    return std::nullopt;
}

}  // namespace

std::string format_utc(Moment moment) {
    const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(moment).time_since_epoch().count();
    std::tm utc{};
    std::array<char, 32> text{};
    if (::gmtime_r(&seconds, &utc) == nullptr) return "?";
    return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &utc)};
}

Moment read_moment(std::string_view option, const std::string& text) {
    if (const auto age = parse_age(text))
        return std::chrono::floor<milliseconds>(std::chrono::system_clock::now()) - *age;
    if (const auto moment = parse_utc(text)) return *moment;
    reject(
        "{} \"{}\": give a duration such as 12h or 30d, or a UTC time such as 2026-03-01 or "
        "2026-03-01T12:00:00Z",
        option, text);
}

}  // namespace cordon::inspector
