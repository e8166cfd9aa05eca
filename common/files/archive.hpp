// A saved HOME: for each folder, file and link, in order of path, a line and then the path and the content.
// The line has the mode, the time of the last change in nanoseconds, and the two lengths, in decimal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::archive {

struct Member {
    std::uint64_t mode = 0;
    std::uint64_t modified = 0;
    std::string_view path, content;
};

void append(std::string& archive, const Member& member);
// Nothing unless all of it is well formed and within the limits. The members point into `archive`.
[[nodiscard]] std::optional<std::vector<Member>> parse(std::string_view archive);

}  // namespace cordon::archive
