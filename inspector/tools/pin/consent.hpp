// A pin makes a server's words trusted, so whoever pins them is shown them first.
#pragma once

#include "common/json/json.hpp"

namespace cordon::inspector {

// A line for each pin, and under it the text of one that is new or changed.
[[nodiscard]] std::string describe_pins(const json::Array& pins);

// Shows the pins on stderr, and reads the answer from the terminal on stdin. Only "y" or "yes" agrees.
[[nodiscard]] bool operator_trusts(const json::Array& pins);

}  // namespace cordon::inspector
