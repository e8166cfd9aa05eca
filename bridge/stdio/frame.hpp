// The two formats on the agent's stdout: Docker's multiplexing, and the frames inside it.
#pragma once

#include <optional>
#include <string>

#include "common/sys/buffer.hpp"

namespace cordon::bridge {

struct Frame {
    std::string operation;
    std::string arguments;  // One serialization of the object.
};

[[nodiscard]] std::optional<Frame> parse_frame(std::string_view line);

// Docker puts 8 bytes before each piece: the stream's number, three zeros, a big-endian length.
class Demultiplexer {
public:
    // Moves all that it can out of `raw`. False on a daemon error or a malformed header.
    [[nodiscard]] bool split(Buffer& raw, Buffer& out, Buffer& err);

private:
    std::size_t remaining_ = 0;
    bool to_err_ = false;
};

}  // namespace cordon::bridge
