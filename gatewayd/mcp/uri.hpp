// Which sink of resources a URI belongs to.
#pragma once

#include <expected>
#include <string_view>

#include "common/protocol/plan.hpp"

namespace cordon::mcp {

inline constexpr std::size_t max_uri = 8 << 10;

// A last "*" stands for any text, and another for text within one segment.
[[nodiscard]] bool matches_uri(std::string_view pattern, std::string_view uri);

// The index in `plan.tools` of the sink with the longest pattern that matches. A URI that a server could read
// as another sink's, or as one outside the pattern, is refused and never repaired. The error is fixed text.
[[nodiscard]] std::expected<std::size_t, std::string_view> sink_of_uri(const Plan& plan,
                                                                       std::string_view uri);

// For a URI in a server's answer. One whose spelling is in doubt counts, if there is another sink.
[[nodiscard]] bool may_be_anothers(const Plan& plan, std::size_t sink, std::string_view uri);

// Whether a template can give a URI that one of these patterns matches.
[[nodiscard]] bool may_fill(const std::vector<std::string>& patterns, std::string_view uri_template);

}  // namespace cordon::mcp
