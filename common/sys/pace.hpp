// Keeps the heartbeat going during long work, so that a busy process is not taken for a dead one.
//
// A decision must not be interleaved with other calls, so long work cannot go back to the loop. Instead
// every loop whose length the input decides calls `pace`, which stops for the heartbeat when that is due.
#pragma once

#include <functional>

namespace cordon {

// `beat` runs in the middle of other work, so it may send and hear heartbeats, or exit, and nothing else.
void set_pace(std::function<void()> beat);

// Runs the beat if the last one was at least 100 ms ago.
void pace();

// Calls `pace` on every 1024th step, for steps so short that reading the clock would take as long.
class Pacer {
public:
    void step() {
        if (++steps_ % 1024 == 0) pace();
    }

private:
    unsigned steps_ = 0;
};

}  // namespace cordon
