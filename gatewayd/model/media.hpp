// Tells media that a request carries from media that a provider would go and get.
#pragma once

#include <string_view>

namespace cordon::model {

[[nodiscard]] bool is_base64(std::string_view text);

// Only the one spelling on which all URL parsers agree, and no format that links to other
// resources by design, as SVG and HTML do.
[[nodiscard]] bool is_inline_url(std::string_view url);

// Not file: and the like, which a local server would read from its own host.
[[nodiscard]] bool is_web_url(std::string_view url);

}  // namespace cordon::model
