#pragma once

#include <filesystem>

namespace cordon::inspector {

// Whether `audit export` would leave this ended run behind, or send something of it.
[[nodiscard]] bool has_unsent_rows(const std::filesystem::path& run);

}  // namespace cordon::inspector
