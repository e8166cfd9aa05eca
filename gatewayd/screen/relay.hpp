// Carries output from the guard to the terminal, and keys and sizes back.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "common/protocol/control.hpp"
#include "common/protocol/terminal.hpp"
#include "common/sys/buffer.hpp"
#include "common/sys/confine.hpp"
#include "gatewayd/screen/sieve.hpp"

namespace cordon::screen {

class Relay {
public:
    // Returns when the guard has gone, with the terminal as it was found.
    void run(const Confined& proof);

private:
    [[nodiscard]] bool hear_guard();
    void hear_keys();
    [[nodiscard]] bool take_terminal();
    void give_back_terminal();
    void report_size();
    void count_quit_keys(std::string_view keys);
    void set_notices(bool waiting, bool unsaved);
    void show_notice();

    Sieve sieve_;
    Buffer from_guard_;
    std::optional<termios> settings_;  // The terminal's own, from the moment that it is taken.
    winsize size_{};                   // As the agent knows it.
    bool lost_ = false;
    int quit_keys_ = 0;
    bool waiting_ = false, unsaved_ = false;
    std::optional<Millis> next_notice_;  // While either of those holds.
};

}  // namespace cordon::screen
