// Ending processes by pidfd. Unlike a pid, a pidfd can never come to name another process.
#pragma once

#include <span>

#include "common/protocol/control.hpp"

namespace cordon {

// From the watcher to the inspector, after the cause: the agent's sandbox was alive when the watcher came to
// kill it.
inline constexpr std::uint8_t found_alive = 0xc0;

// Whether the descriptor turned readable in time. A pidfd does when its process has ended.
[[nodiscard]] bool wait_readable(int fd, Millis timeout);

bool send_signal(int pidfd, int signal);

// Kills all, then waits for each: three attempts, 5 s each. True once all are confirmed gone.
[[nodiscard]] bool kill_and_confirm(std::span<const int> pidfds);

// Gives a process until `grace` is over to exit, then kills it.
[[nodiscard]] bool retire(int pidfd, Millis grace);

}  // namespace cordon
