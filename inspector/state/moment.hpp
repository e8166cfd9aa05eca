// Times as reports store them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::inspector {

using Moment = std::chrono::sys_time<std::chrono::milliseconds>;

// "2026-03-01", "2026-03-01T12:00:00Z" or "2026-03-01T12:00:00.250Z", in UTC.
[[nodiscard]] std::optional<Moment> parse_utc(std::string_view text);

}  // namespace cordon::inspector
