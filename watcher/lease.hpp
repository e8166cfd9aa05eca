// The lease as a pure function: no clock, no descriptor, so tests can walk every case.
#pragma once

#include <algorithm>
#include <optional>

#include "common/protocol/control.hpp"

namespace cordon::watcher {

struct Lease {
    Millis deadline;
    std::optional<Millis> expires;  // Set by the first pulse. No data is admitted before it.
    Ending ending = Ending::running;

    // The latest time at which `step` must be called again.
    [[nodiscard]] constexpr Millis due() const { return std::min(deadline, expires.value_or(deadline)); }
};

// `heard` is what receive_byte gave for the pulse pipe.
[[nodiscard]] constexpr Lease step(Lease lease, int heard, Millis time) {
    if (lease.ending != Ending::running) return lease;
    // Time comes first, so a late pulse revives nothing.
    if (time >= lease.deadline) {
        lease.ending = Ending::deadline;
    } else if (time >= lease.due()) {
        lease.ending = Ending::lease_expired;
    } else if (heard == signal_byte::pulse) {
        lease.expires = time + lease_term;
    } else if (heard != no_byte_yet) {
        lease.ending = claimed_by_bridge(heard);
    }
    return lease;
}

}  // namespace cordon::watcher
