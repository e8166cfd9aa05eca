#include "bridge/stdio/frame.hpp"

#include <doctest/doctest.h>

#include <string>
#include <string_view>

using namespace cordon;
using namespace cordon::bridge;

namespace {

// One piece of a container's output, as Docker sends it.
std::string docker_piece(char stream, const std::string& bytes) {
    const auto high = static_cast<char>(bytes.size() >> 8);
    const auto low = static_cast<char>(bytes.size() & 0xff);
    return std::string{stream, 0, 0, 0, 0, 0, high, low} + bytes;
}

}  // namespace

TEST_CASE("a frame gives its operation, and its arguments with every digit kept") {
    const Frame frame =
        parse_frame(R"({"arguments":{"n":12345678901234567890.10,"to":["a"]},"operation":"send"})").value();
    CHECK(frame.operation == "send");
    CHECK(frame.arguments == R"({"n":12345678901234567890.10,"to":["a"]})");
}

TEST_CASE("a line that is not exactly one frame is refused") {
    for (const std::string line :
         {"", "[]", R"({"operation":"a"})", R"({"operation":1,"arguments":{}})",
          R"({"operation":"a","arguments":[]})", R"({"operation":"a","arguments":"{}"})",
          R"({"operation":"a","arguments":{},"more":1})", R"({"operation":"a","arguments":{}} {})",
          R"({"operation":"a","operation":"b","arguments":{}})",
          R"({"operation":"a","arguments":{"to":"x","to":"y"}})",
          "{\"operation\":\"a\",\"arguments\":{\"to\":\"\xff\"}}"}) {
        CHECK_MESSAGE(!parse_frame(line), line);
    }
}

TEST_CASE("Docker's two streams come apart the same wherever the bytes are cut") {
    const std::string long_text(400, 'x');
    const std::string sent =
        docker_piece(1, "one") + docker_piece(2, long_text) + docker_piece(1, "") + docker_piece(1, "two");
    for (std::size_t cut = 0; cut <= sent.size(); ++cut) {
        Demultiplexer streams;
        Buffer raw;
        Buffer out;
        Buffer err;
        for (const std::string& part : {sent.substr(0, cut), sent.substr(cut)}) {
            raw.append(part);
            REQUIRE(streams.split(raw, out, err));
        }
        CHECK(std::string(out.view()) == "onetwo");
        CHECK(std::string(err.view()) == long_text);
    }
}

TEST_CASE("a piece of any other Docker stream is not taken for the agent's output") {
    for (const char stream : {'\0', '\3'}) {
        Buffer raw;
        Buffer out;
        Buffer err;
        raw.append(docker_piece(stream, "from the daemon"));
        CHECK(!Demultiplexer().split(raw, out, err));
        CHECK((out.empty() && err.empty()));
    }
}
