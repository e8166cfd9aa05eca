// The sandboxes of a run's stdio servers.
#pragma once

#include "inspector/admit/plumbing.hpp"

namespace cordon::inspector {

// Each program is held to its pin, and then waits at its gate.
void build_servers(Run& run, const std::vector<StreamEnds>& streams, const Parts& parts);

// Inspects each sandbox, runs the features' steps, and opens the gates.
void start_servers(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
