// The difference between two texts, as unified hunks, and the way back.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon::git {

// Always right, and short unless the texts have thousands of differences among lines that both have.
[[nodiscard]] std::string make_hunks(std::string_view before, std::string_view after);

// Nothing unless every hunk fits at exactly its place.
[[nodiscard]] std::optional<std::string> apply_hunks(std::string_view before, std::string_view hunks);

}  // namespace cordon::git
