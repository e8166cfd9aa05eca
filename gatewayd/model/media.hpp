// Tells media that a request carries from media that a provider would go and get.
#pragma once

#include <optional>
#include <string_view>

namespace cordon::model {

[[nodiscard]] bool is_base64(std::string_view text);

// The media type of a data: URL, in the one spelling on which all URL parsers agree. Otherwise nothing.
[[nodiscard]] std::optional<std::string_view> inline_type(std::string_view url);

// Not a format that a reader completes by fetching what it links to, as with SVG and HTML.
[[nodiscard]] bool is_inert(std::string_view media_type);

// Not file: and the like, which a local server would read from its own host.
[[nodiscard]] bool is_web_url(std::string_view url);

}  // namespace cordon::model
