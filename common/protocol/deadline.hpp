// The time that an approver takes is not the agent's, so it moves the run's deadline.
#pragma once

#include <unistd.h>

#include <algorithm>

#include "common/protocol/plan.hpp"

namespace cordon {

// As if each call, and the result, waited for as long as it may. The guard is believed up to here, so that
// it cannot put off cleanup for ever, nor at all in a run without approvals.
[[nodiscard]] inline Millis longest_extension(const Plan& plan) {
    if (!plan.approvals) return Millis(0);
    constexpr std::uint64_t most_calls = 1'000'000;  // The product must not overflow.
    return plan.approvals->timeout * static_cast<std::int64_t>(std::min(plan.limits.calls, most_calls) + 1);
}

[[nodiscard]] inline Millis read_extension(int tally_file, Millis longest) {
    Tally tally{};
    if (longest == Millis(0) || ::pread(tally_file, &tally, sizeof tally, 0) != sizeof tally)
        return Millis(0);
    return Millis(std::min<std::uint64_t>(tally.approval_ms, longest.count()));
}

}  // namespace cordon
