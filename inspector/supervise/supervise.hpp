// The inspector from admission on: it only waits, kills and writes the report.
#pragma once

#include "common/sys/confine.hpp"
#include "inspector/admit/launch.hpp"

namespace cordon::inspector {

[[nodiscard]] Confined confine_inspector(const Launch& run);

// Sends `admit`, then waits for the first cause to end the run.
[[nodiscard]] Ending supervise(const Confined& proof, Launch& run);

// Tells the guard of each server that has ended since the last call.
void note_server_exits(Launch& run, Asked asked);

// Ends and removes whatever has been started, and completes the report. Every ending takes this path.
[[nodiscard]] Ending conclude(Launch& run, Ending cause);

// All zero if there is none.
[[nodiscard]] Tally read_tally(const Launch& run);

// Writes the last report. Returns its ending, which is another if it cannot be written.
[[nodiscard]] Ending complete_report(Launch& run, Ending why);

// The run's last line, for the operator.
[[nodiscard]] std::string summary(const Launch& run, Ending why, bool colour);

}  // namespace cordon::inspector
