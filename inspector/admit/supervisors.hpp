// Starts the guard, the bridge and the watcher. Each start returns the ends that the later ones need.
// The caller keeps those open if a later step fails, or a process would take their closing for the cause.
#pragma once

#include "inspector/admit/plumbing.hpp"

namespace cordon::inspector {

struct GuardEnds {
    Fd bridge, watcher;
    std::vector<StreamEnds> servers;
};

struct BridgeEnds {
    Fd pulses, acks;
};

[[nodiscard]] GuardEnds start_guard(Run& run, Slots slots, Fd result, const Parts& parts);
[[nodiscard]] BridgeEnds start_bridge(Run& run, Slots slots, StreamEnds agent, Fd guard);
void start_watcher(Run& run, const Fd& guard, const BridgeEnds& bridge);

// By what the kernel shows of these three and of the helpers.
void check_confined(const Run& run);

}  // namespace cordon::inspector
