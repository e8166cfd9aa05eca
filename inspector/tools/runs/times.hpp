// Times as operators type and read them.
#pragma once

#include <string>
#include <string_view>

#include "inspector/state/moment.hpp"

namespace cordon::inspector {

[[nodiscard]] std::string format_utc(Moment moment);

// The value of an option: a time that `parse_utc` reads, or a duration before now, such as "30d".
[[nodiscard]] Moment read_moment(std::string_view option, const std::string& text);

}  // namespace cordon::inspector
