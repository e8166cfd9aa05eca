// The agent's stdin, stdout and stderr: frames or text, their limits, and back-pressure.
#pragma once

#include "bridge/gateway.hpp"
#include "bridge/stdio/frame.hpp"

namespace cordon::bridge {

class Agent {
public:
    Agent(Gateway& gateway, bool multiplexed);

    void start(std::string_view input);

private:
    void advance();
    void collect();
    void next_frame();
    void next_errors();
    void finish();

    [[nodiscard]] Buffer& output() { return stderr_ ? stdout_.input : split_output_; }
    [[nodiscard]] Buffer& errors() { return stderr_ ? stderr_->input : split_errors_; }

    Gateway& gateway_;
    std::optional<Stream> stdin_;
    Stream stdout_;
    std::optional<Stream> stderr_;  // Absent where stdout_ carries both.
    Demultiplexer demultiplexer_;
    Buffer split_output_, split_errors_;
    std::size_t output_counted_ = 0, errors_sent_ = 0;
    bool calling_ = false, sending_errors_ = false, finishing_ = false;
};

}  // namespace cordon::bridge
