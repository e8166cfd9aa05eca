// A process of the run beside the four: a courier, the dialer, the screen, a relay or the collector.
#pragma once

#include "inspector/process.hpp"

namespace cordon::inspector {

// A child inherits only the variables that are named here.
[[nodiscard]] std::vector<std::string> child_environment(const std::vector<std::string>& names = {});

struct Role {
    std::string name;  // "the courier of model main", for messages.
    Command command;   // The helper's own slots start at helper_slot::first_free.
    bool holds_payload = true;
    // It has work left when the guard has gone, such as a terminal to restore, and gets a moment for that.
    bool lingers = false;
    bool has_loop = true;
    std::uint64_t capabilities = 0;  // Those that it may keep, one bit each.
    bool confined = true;            // False only for a keeper that acts with the operator's powers.
};

class Helper {
public:
    explicit Helper(Role role) : Helper(role, make_pipe()) {}

    // Returns once it has reported itself confined. Throws the Failure that it reports instead.
    void await_report(const Waiter& waiter);

    [[nodiscard]] const Pipe& tie() const { return tie_; }

    const std::string name;
    const bool lingers, has_loop, confined;
    const std::uint64_t capabilities;
    Process process;

private:
    Helper(Role& role, Pipe report);

    Fd report_;
    Pipe tie_;
};

}  // namespace cordon::inspector
