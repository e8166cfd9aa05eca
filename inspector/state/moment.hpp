// Times as reports store them and as operators type them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::inspector {

using Moment = std::chrono::sys_time<std::chrono::milliseconds>;

// "2026-03-01", "2026-03-01T12:00:00Z" or "2026-03-01T12:00:00.250Z", in UTC.
[[nodiscard]] std::optional<Moment> parse_utc(std::string_view text);
[[nodiscard]] std::string format_utc(Moment moment);

// The value of an option: such a time, or a duration before now, such as "30d".
[[nodiscard]] Moment read_moment(std::string_view option, const std::string& text);

}  // namespace cordon::inspector
