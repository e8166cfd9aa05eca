// The strings of a JSON text, for the files of this folder. A token is a string as it is written, with its
// quotes, in a text that is padded for simdjson and whose characters simdjson has checked.
#pragma once

#include <string>
#include <string_view>

namespace cordon::json {

// False if an escape is bad.
[[nodiscard]] bool decode(std::string_view token, std::string& out);

// Whether each escape is one of the short ones that `dump` writes, so that the token can be copied as it is.
[[nodiscard]] bool is_spelled_plainly(std::string_view token);

// A checked JSON text, with each escape as `dump` would write it.
[[nodiscard]] std::string respelled(std::string_view text);

}  // namespace cordon::json
