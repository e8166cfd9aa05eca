// What a container, a unit or a shell can take from this process. Found later, each would pass for another
// fault.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// Refuses, with the cause and the fix, unless this process has the descriptors, system calls, capabilities
// and writable folders that the run needs.
void check_allowances(const Config& config);

// What fork or clone returned, or a Failure that names the limits that can stop them.
[[nodiscard]] pid_t must_start(long result);

}  // namespace cordon::inspector
