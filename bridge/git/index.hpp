#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/files/patch.hpp"

namespace cordon::git {

// The paths and their versions in an index file of version 2, 3 or 4, as far as it can be read.
[[nodiscard]] std::map<std::string, patch::Version> tracked_paths(std::string_view index);

}  // namespace cordon::git
