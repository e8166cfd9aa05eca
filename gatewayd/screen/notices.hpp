// The bell, the title and the top line, which tell the agent's user to look at the panel.
#pragma once

#include <string>

#include "common/protocol/control.hpp"

namespace cordon::screen {

class Notices {
public:
    bool waiting = false, unsaved = false;

    // What to draw now, to bring the terminal up to date. It is often nothing.
    [[nodiscard]] std::string update(std::size_t columns);
    // What takes them all away, until the next `update`.
    [[nodiscard]] std::string withdraw();

private:
    bool told_waiting_ = false, told_unsaved_ = false;
    Millis next_{};
};

}  // namespace cordon::screen
