// The inspector from admission on: it only waits, kills and writes the report.
#pragma once

#include "common/sys/confine.hpp"
#include "inspector/admit/run.hpp"

namespace cordon::inspector {

[[nodiscard]] Confined confine_inspector(const Run& run);

// Sends `admit`, then waits for the first cause to end the run.
[[nodiscard]] Ending supervise(const Confined& proof, Run& run);

// Tells the guard of each server that has ended since the last call.
void note_server_exits(Run& run, Asked asked);

// Ends and removes whatever has been started, and completes the report. Every ending takes this path.
[[nodiscard]] Ending conclude(Run& run, Ending cause);

// All zero if there is none.
[[nodiscard]] Tally read_tally(const Run& run);

// Writes the last report. Returns its ending, which is another if it cannot be written.
[[nodiscard]] Ending complete_report(Run& run, Ending why);

// The run's last line, for the operator.
[[nodiscard]] std::string summary(const Run& run, Ending why, bool colour);

}  // namespace cordon::inspector
