// Untrusted text on its way to a person's eyes.
#pragma once

#include <string>
#include <string_view>

namespace cordon {

// Text that cannot drive a terminal. Newlines and tabs stay; other control characters and bytes that
// are not UTF-8 become \u00XX, so a JSON line stays valid JSON.
[[nodiscard]] std::string printable(std::string_view text);

// For text that a person must judge: it cannot hide or reorder a part of itself either. Direction marks
// and characters that draw nothing become \uXXXX too, in JSON's surrogate pairs above U+FFFF.
[[nodiscard]] std::string visible(std::string_view text);

[[nodiscard]] std::string to_hex(std::string_view bytes);

}  // namespace cordon
