// A terminal run: the screen on the operator's terminal, and a terminal of its own for the agent.
#pragma once

#include <termios.h>
#include <unistd.h>

#include <string_view>

namespace cordon::inspector {

struct Plumbing;
struct Run;

// Rejects a command whose stdin and stdout are not the terminal that it has in the foreground.
void require_terminal(std::string_view what);

// The operator's terminal, which is stdout, as it was found. The screen gives it back so, but may be killed.
class OperatorTerminal {
public:
    OperatorTerminal();

    // Once the screen is dead.
    void restore() const;

private:
    termios settings_{};
    pid_t group_ = ::getpgrp();
};

// In any other run, the guard gets the terminal for its status line.
void add_screen(Run& run, Plumbing& plumbing);
void add_agent_terminal(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
