// The collector's side of its socket to the guard.
#pragma once

#include <utility>

#include "bridge/workspace/files.hpp"

namespace cordon::workspace {

class GuardLink {
public:
    // Waits until the run is admitted. False if it never is.
    [[nodiscard]] bool await_beginning();
    // Returns early when the agent is dead.
    void pause(Millis time);
    [[nodiscard]] bool agent_is_dead() const { return finishing_; }
    // True once each time that the operator's panel has asked for the changed files.
    [[nodiscard]] bool take_list_request() { return std::exchange(wants_list_, false); }

    void send(Message message, std::string_view body = {}) const;
    // Whether the guard accepted what was sent last.
    [[nodiscard]] bool verdict();

private:
    [[nodiscard]] Word hear();

    bool finishing_ = false, wants_list_ = false;
};

}  // namespace cordon::workspace
