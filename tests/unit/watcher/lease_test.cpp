#include "watcher/lease.hpp"

#include <doctest/doctest.h>

#include <vector>

using namespace cordon;
using namespace cordon::watcher;

namespace {

constexpr Millis run_deadline{10'000};

// Each side of every boundary that the leases below have.
std::vector<Millis> moments() {
    std::vector<Millis> all;
    for (const int edge : {1, 3000, 8000, 10'000, 11'000}) {
        for (const int offset : {-1, 0, 1}) all.emplace_back(edge + offset);
    }
    return all;
}

// Not yet armed, and expiring before, at and after the deadline.
constexpr std::array<std::optional<Millis>, 4> expiries{std::nullopt, Millis(3000), run_deadline,
                                                        Millis(11'000)};

// Spelled out, so that a new or moved Ending cannot widen what the bridge may claim.
constexpr std::array claims{Ending::agent_exited, Ending::bad_frame,    Ending::unknown_operation,
                            Ending::frame_limit,  Ending::output_limit, Ending::stderr_limit,
                            Ending::call_limit,   Ending::gateway_lost, Ending::gateway_silent,
                            Ending::runtime_lost, Ending::watcher_lost};

Ending expected_ending(std::optional<Millis> expires, int heard, Millis time) {
    if (time >= run_deadline) return Ending::deadline;
    if (expires && time >= *expires) return Ending::lease_expired;
    if (heard == signal_byte::pulse || heard == no_byte_yet) return Ending::running;
    for (const Ending claim : claims) {
        if (heard == static_cast<int>(claim)) return claim;
    }
    return Ending::bridge_lost;
}

}  // namespace

TEST_CASE("every byte, silence and EOF, in every state and on each side of every boundary") {
    for (const auto expires : expiries) {
        for (const Millis time : moments()) {
            for (int heard = no_more_bytes; heard <= 255; ++heard) {
                INFO("expires ", expires.value_or(Millis(-1)).count(), ", time ", time.count(), ", heard ",
                     heard);
                const Lease next = step({run_deadline, expires}, heard, time);
                const bool renewed = heard == signal_byte::pulse && next.ending == Ending::running;
                REQUIRE(next.ending == expected_ending(expires, heard, time));
                REQUIRE((next.expires == (renewed ? time + Millis(2000) : expires)));
                REQUIRE((next.deadline == run_deadline));
            }
        }
    }
}

TEST_CASE("the first cause wins") {
    for (int cause = 1; is_ending(cause); ++cause) {
        const Lease ended{run_deadline, Millis(3000), static_cast<Ending>(cause)};
        for (const Millis time : moments()) {
            for (int heard = no_more_bytes; heard <= 255; ++heard) {
                const Lease next = step(ended, heard, time);
                REQUIRE((next.ending == ended.ending && next.expires == ended.expires));
            }
        }
    }
}

TEST_CASE("a lease is due at the first moment at which silence ends it") {
    for (const auto expires : expiries) {
        const Lease lease{run_deadline, expires};
        CHECK(step(lease, no_byte_yet, lease.due() - Millis(1)).ending == Ending::running);
        CHECK(step(lease, no_byte_yet, lease.due()).ending != Ending::running);
    }
}

TEST_CASE("pulses at any rate carry a run to its deadline and no further") {
    for (Millis gap{1}; gap <= lease_term + Millis(1); ++gap) {
        Lease lease{run_deadline};
        Millis time{0};
        while ((lease = step(lease, signal_byte::pulse, time)).ending == Ending::running) time += gap;
        INFO("gap ", gap.count());
        REQUIRE(lease.ending == (gap < lease_term ? Ending::deadline : Ending::lease_expired));
        REQUIRE((time < run_deadline + gap));
    }
}
