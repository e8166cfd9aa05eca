// The agent's stdout: frames, and the Docker stream that may carry them.
#include "bridge/stdio/frame.hpp"
#include "common/json/json.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

// A frame has exactly two members, and its arguments go on as one line with the same value.
void check_frame(std::string_view line) {
    const auto frame = bridge::parse_frame(line);
    auto value = json::parse(line).value_or(json::Value());
    const json::Value operation = value.take("operation");
    const json::Value arguments = value.take("arguments");
    HOLDS(frame.has_value() == (operation.is_string() && arguments.is_object() && value.object().empty()));
    if (!frame) return;
    HOLDS(frame->operation == operation.string() && !frame->arguments.contains('\n'));
    const auto forwarded = json::parse(frame->arguments);
    HOLDS(forwarded && json::dump(*forwarded) == json::dump(arguments));
}

Seeds frame_seeds() {
    return {R"({"operation":"lookup","arguments":{"id":[1e400,"\u00e9"]}})",
            " {\"arguments\" : {}, \"operation\":\"result\"}\r",
            R"({"operation":"a","arguments":{},"labels":[]})"};
}

// However the stream is cut into reads, the result is that of this decoder, which sees it whole.
void check_docker_stream(std::string_view input) {
    Choices choices{input};
    const std::size_t step = 1U + choices.byte() % 32U;
    const std::string_view stream = choices.rest;
    std::string expected_out;
    std::string expected_err;
    bool expected_good = true;
    while (expected_good && choices.rest.size() >= 8) {
        const std::uint8_t number = choices.byte();
        expected_good = choices.bytes(3) == std::string(3, '\0') && (number == 1 || number == 2);
        std::size_t size = 0;
        for (int i = 0; i < 4; ++i) size = size * 256 + choices.byte();
        if (expected_good) (number == 1 ? expected_out : expected_err) += choices.bytes(size);
    }

    bridge::Demultiplexer demultiplexer;
    Buffer raw;
    Buffer out;
    Buffer err;
    bool good = true;
    for (std::size_t at = 0; good && at < stream.size(); at += step) {
        raw.append(stream.substr(at, step));
        good = demultiplexer.split(raw, out, err);
        HOLDS(!good || raw.size() < 8);
    }
    HOLDS(good == expected_good && out.view() == expected_out && err.view() == expected_err);
}

Seeds docker_stream_seeds() {
    using namespace std::string_literals;
    return {"\3\1\0\0\0\0\0\0\3{}\n\2\0\0\0\0\0\0\0\2\0\0\0\0\0\0\2hi\3\0\0\0\0\0\0\1!"s};
}

const Target frame_target("frame", check_frame, frame_seeds);
const Target docker_stream_target("docker_stream", check_docker_stream, docker_stream_seeds);

}  // namespace
}  // namespace cordon::fuzz
