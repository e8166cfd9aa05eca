// How a tool reaches a live run's processes, given its folder.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

// A connection to its control.sock. Empty if the run is not live, or is another user's.
[[nodiscard]] Fd connect_to_guard(const std::filesystem::path& run);

// The live run's inspector, or 0. The kernel names it: a pid in a file could be stale, or planted.
[[nodiscard]] pid_t lock_holder(const std::filesystem::path& run);

}  // namespace cordon::inspector
