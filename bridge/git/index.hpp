#pragma once

#include <set>
#include <string>
#include <string_view>

namespace cordon::git {

// The paths in an index file of version 2, 3 or 4, as far as it can be read.
[[nodiscard]] std::set<std::string> tracked_paths(std::string_view index);

}  // namespace cordon::git
