// Whether only root can decide what a file holds.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace cordon::inspector {

// Why this absolute path is no regular file that only root could change or replace, with the fix.
[[nodiscard]] std::optional<std::string> fault_in_ownership(const std::filesystem::path& file);

}  // namespace cordon::inspector
