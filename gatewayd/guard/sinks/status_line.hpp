// The live line on a terminal during a long run. gatewayd draws it because it alone knows when the
// agent's output is about to appear there.
#pragma once

#include <fmt/core.h>

#include "common/sys/loop.hpp"
#include "gatewayd/guard/audit/log.hpp"

namespace cordon::gatewayd {

class StatusLine {
public:
    StatusLine(const std::string& run, const audit::Log& log)
        : run_(run), log_(log), timer_([this] { draw(); }) {
        if (::isatty(STDOUT_FILENO) == 1) timer_.start(Millis(2000), Millis(1000));
    }

    // Call before any output. It comes back only if that is known to leave the cursor on a fresh line.
    void make_way(bool may_return) {
        if (std::exchange(shown_, false)) write_all(STDOUT_FILENO, "\x1b[K");
        hidden_ = !may_return;
    }
    void stop() {
        make_way(false);
        timer_.stop();
    }

private:
    // The descriptor is non-blocking, so a stopped terminal only loses a redraw.
    void draw() {
        if (hidden_) return;
        shown_ = true;
        write_all(STDOUT_FILENO,
                  fmt::format("\x1b[Kcordon: run {}, {} s: {} allowed, {} denied\r", run_,
                              (now() - started_).count() / 1000, log_.tally().allowed, log_.tally().denied));
    }

    const std::string& run_;
    const audit::Log& log_;
    const Millis started_ = now();
    bool shown_ = false, hidden_ = false;
    Timer timer_;
};

}  // namespace cordon::gatewayd
