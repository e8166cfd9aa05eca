#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon {

using Words = std::vector<std::string_view>;

// `did you mean "x"?`, or the list of words if none is near.
[[nodiscard]] std::string suggest(std::string_view word, const Words& words);

}  // namespace cordon
