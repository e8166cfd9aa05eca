#include <doctest/doctest.h>

#include <random>

#include "common/protocol/plan.hpp"
#include "common/sys/buffer.hpp"
#include "common/text/printable.hpp"

using namespace cordon;

TEST_CASE("a buffer behaves like a string, whatever the order of use") {
    std::mt19937 random(2);
    Buffer buffer;
    std::string model;
    for (int i = 0; i < 20000; ++i) {
        if (random() % 2 == 0) {
            const std::string bytes(random() % 100,
                                    random() % 8 == 0 ? '\n' : static_cast<char>('a' + i % 26));
            buffer.append(bytes);
            model += bytes;
        } else {
            const std::size_t count = random() % (model.size() + 1);
            buffer.consume(count);
            model.erase(0, count);
        }
        REQUIRE(buffer.view() == model);
        REQUIRE(buffer.line_length() == model.find('\n'));
    }
}

TEST_CASE("a buffer wipes what it gives up") {
    Buffer buffer;
    buffer.append("secret, kept");
    const std::string_view before = buffer.view();
    buffer.consume(6);
    CHECK(before == std::string(6, '\0') + ", kept");
}

TEST_CASE("text cannot drive a terminal") {
    CHECK(printable("a\tb\r\né\U0001F600") == "a\tb\né\U0001F600");
    CHECK(printable("\x1b[2J\r\x7f\u009b\x9b\xe0\x80\x9b") ==
          "\\u001b[2J\\u000d\\u007f\\u009b\\u009b\\u00e0\\u0080\\u009b");
}

TEST_CASE("a plan arrives whole or not at all") {
    Plan plan{
        .run = "r", .labels = {{"public", 0}, {"pii", 1}}, .tools = {{{.alias = "t", .ceiling = 3}, 1, "d"}}};
    plan.limits.tokens = 7;
    const std::string bytes = pack(plan);
    CHECK(pack(unpack(bytes).value()) == bytes);
    CHECK(unpack(bytes)->names(unpack(bytes)->tools.at(0).sink.ceiling) == "public,pii");
    for (std::size_t size = 0; size < bytes.size(); ++size) CHECK(!unpack(bytes.substr(0, size)));
}

TEST_CASE("the bridge can never claim a success or another process's ending") {
    for (int byte = -2; byte < 256; ++byte) CHECK(info(claimed_by_bridge(byte)).exit_code >= 4);
    CHECK(claimed_by_bridge(static_cast<int>(Ending::stopped)) == Ending::bridge_lost);
    CHECK(info(Ending::watcher_lost).word == "watcher_lost");
    CHECK(info(Ending::cleanup_failed).word == "cleanup_failed");
}
