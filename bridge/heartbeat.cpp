#include "bridge/heartbeat.hpp"

#include <cstdlib>

#include "common/sys/mutation.hpp"
#include "common/sys/pace.hpp"

namespace cordon::bridge {

void end_run(Ending why) {
    send_byte(bridge_slot::pulses, why);
    std::_Exit(static_cast<int>(why));
}

Heartbeat::Heartbeat()
    : acks_(bridge_slot::acks, [this](int) { hear(); }), next_pulse_([this] { pulse(); }), overdue_([this] {
          // Our own loop may have been the slow one.
          hear();
          if (waiting_ && !MUTATED(ack_check)) end_run(Ending::watcher_lost);
      }) {
    acks_.want(UV_READABLE);
    set_pace([this] {
        if (!started_ || now() - last_pulse_ < pulse_interval) return;
        hear();
        pulse();
    });
}

void Heartbeat::hear() {
    const int heard = receive_byte(bridge_slot::acks);
    if (heard == no_byte_yet) return;
    if (heard != signal_byte::ack) {
        if (MUTATED(ack_check)) return acks_.want(0);
        end_run(Ending::watcher_lost);
    }
    waiting_ = false;
    overdue_.stop();
    if (!std::exchange(started_, true)) next_pulse_.start(Millis(0), pulse_interval);
}

void Heartbeat::pulse() {
    if (std::exchange(waiting_, true)) return;
    // The clock starts first, so it covers a write that fails or finds the pipe full.
    overdue_.start(ack_timeout);
    last_pulse_ = now();
    send_byte(bridge_slot::pulses, signal_byte::pulse);
}

}  // namespace cordon::bridge
