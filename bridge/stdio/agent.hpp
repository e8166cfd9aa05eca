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
    void next_stderr();
    void open_outflow();
    void next_piece();
    void finish();
    [[nodiscard]] bool is_text() const { return gateway_.terms().protocol == Protocol::text; }

    [[nodiscard]] Buffer& output() { return stderr_ ? stdout_.input : split_output_; }
    [[nodiscard]] Buffer& stderr_bytes() { return stderr_ ? stderr_->input : split_stderr_; }

    Gateway& gateway_;
    std::optional<Stream> stdin_;
    Stream stdout_;
    std::optional<Stream> stderr_;  // Absent where stdout_ carries both.
    Demultiplexer demultiplexer_;
    Buffer split_output_, split_stderr_;
    std::size_t output_counted_ = 0, stderr_sent_ = 0;
    std::uint32_t outflow_ = 0;  // The call that a streamed stdout leaves by.
    bool calling_ = false, sending_stderr_ = false, finishing_ = false;
};

}  // namespace cordon::bridge
