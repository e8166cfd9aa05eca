// Checks of the host. Each throws a Failure with the cause and the fix, and none changes a setting.
#pragma once

#include "common/sys/fd.hpp"
#include "inspector/config/config.hpp"

namespace cordon::inspector {

// The core limit of all four and of everything that they start: 0, or 1 where it is pinned.
void limit_core_dumps(bool pinned);

// Returns core_pattern, open, to be read again during the run.
[[nodiscard]] Fd check_core_handler(bool pinned);

void check_landlock();

[[nodiscard]] fs::path find_bubblewrap();

// The fix for a host that would not let a sandbox be built, from what the attempt printed.
[[nodiscard]] std::string sandbox_advice(std::string_view log);

}  // namespace cordon::inspector
