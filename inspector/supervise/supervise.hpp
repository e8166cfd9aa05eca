// The inspector from admission on: it only waits, kills and writes the report.
#pragma once

#include "common/sys/confine.hpp"
#include "inspector/admit/launch.hpp"

namespace cordon::inspector {

[[nodiscard]] Confined confine_inspector(const Launch& run);

// Sends `admit`, then waits for the first cause to end the run.
[[nodiscard]] Ending supervise(const Confined& proof, Launch& run);

// Ends and removes whatever has been started, and completes the report. Every ending takes this path.
[[nodiscard]] Ending conclude(Launch& run, Ending why);

}  // namespace cordon::inspector
