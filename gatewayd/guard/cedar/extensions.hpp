// The text forms of the four extension types. Malformed or out-of-range text gives nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "gatewayd/guard/cedar/value.hpp"

namespace cordon::cedar {

inline constexpr std::int64_t second_ms = 1000;
inline constexpr std::int64_t minute_ms = 60 * second_ms;
inline constexpr std::int64_t hour_ms = 60 * minute_ms;
inline constexpr std::int64_t day_ms = 24 * hour_ms;

// Wide enough for any sum or product of two numbers, so overflow is one range check at the end.
using Wide = __int128;
[[nodiscard]] std::optional<Value> narrow(Kind kind, Wide number);

[[nodiscard]] std::optional<Value> parse_ip(std::string_view text);
[[nodiscard]] std::optional<Value> parse_decimal(std::string_view text);
[[nodiscard]] std::optional<Value> parse_datetime(std::string_view text);
[[nodiscard]] std::optional<Value> parse_duration(std::string_view text);

}  // namespace cordon::cedar
