// An answer as the lines of common/protocol/fetcher.hpp. What does not fit them is left out, so whoever needs
// it finds it missing.
#pragma once

#include <string>
#include <string_view>

namespace cordon::fetcher {

// Empty unless the value is some printable ASCII.
[[nodiscard]] std::string line_of(std::string_view name, std::string_view value);

// From the value of WWW-Authenticate, which may hold other schemes' challenges too.
[[nodiscard]] std::string summarize_challenge(std::string_view header);

// An object's texts, numbers, flags and lists of those.
[[nodiscard]] std::string summarize_json(std::string_view text);

}  // namespace cordon::fetcher
