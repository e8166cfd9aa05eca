#include "common/sys/pace.hpp"

#include <time.h>

#include <chrono>
#include <tuple>
#include <utility>

namespace cordon {
namespace {

constexpr std::chrono::milliseconds slice{100};

std::function<void()> current_beat;
std::chrono::nanoseconds next_beat{};

// The coarse clock is a read of memory, and a few milliseconds either way do not matter.
std::chrono::nanoseconds coarse_now() {
    timespec time{};
    std::ignore = ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void set_pace(std::function<void()> beat) {
    current_beat = std::move(beat);
}

void pace() {
    if (!current_beat || coarse_now() < next_beat) return;
    next_beat = coarse_now() + slice;
    current_beat();
}

}  // namespace cordon
