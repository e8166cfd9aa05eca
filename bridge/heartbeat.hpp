// The bridge's side of the lease, and its only way to say why a run ends.
#pragma once

#include "common/sys/loop.hpp"

namespace cordon::bridge {

// Tells the watcher, and the inspector by the exit code. The bridge holds no terminal and no log.
[[noreturn]] void end_run(Ending why);

class Heartbeat {
public:
    Heartbeat();

private:
    void hear();
    void pulse();

    bool started_ = false, waiting_ = false;
    Millis last_pulse_{};
    Poll acks_;
    Timer next_pulse_, overdue_;
};

}  // namespace cordon::bridge
