// A rehearsal, for `cordon check` and `cordon pin`. It greets the servers as a run does, tells the inspector
// what it found, and admits no input.
#pragma once

#include "gatewayd/guard/parts.hpp"

namespace cordon::gatewayd {

extern const Parts rehearsal_parts;

// Takes out of the plan what only a run may write to: the transcript, the telemetry collector, and the
// operator's stderr for what servers print.
void remove_outputs(Plan& plan);

}  // namespace cordon::gatewayd
