#include "gatewayd/model/sse.hpp"

#include <doctest/doctest.h>

#include <array>
#include <limits>
#include <random>

using namespace cordon::model;
using namespace std::string_view_literals;

namespace {

struct Decoded {
    std::vector<Event> events;
    std::string id;
    std::optional<int> retry;
    bool within_limit = true;

    bool operator==(const Decoded&) const = default;
};

template <class NextSize>
Decoded decode_in_pieces(std::string_view bytes, std::size_t limit, NextSize next_size) {
    EventReader reader(limit);
    Decoded result;
    while (!bytes.empty()) {
        const std::string_view piece = bytes.substr(0, next_size());
        result.within_limit = reader.feed(piece, result.events);
        bytes.remove_prefix(piece.size());
    }
    result.id = reader.last_id();
    result.retry = reader.retry_ms();
    return result;
}

Decoded decode(std::string_view bytes, std::size_t limit = 1000) {
    return decode_in_pieces(bytes, limit, [&] { return bytes.size(); });
}

}  // namespace

TEST_CASE("every kind of line ending gives the same events") {
    const std::vector<Event> expected{{"a", "1\n2"}, {"", "3"}};
    CHECK(decode("event: a\ndata: 1\ndata: 2\n\ndata: 3\n\n").events == expected);
    CHECK(decode("event: a\r\ndata: 1\r\ndata: 2\r\n\r\ndata: 3\r\n\r\n").events == expected);
    CHECK(decode("event: a\rdata: 1\rdata: 2\r\rdata: 3\r\r").events == expected);
    CHECK(decode("event:a\rdata:1\ndata:2\r\n\ndata:3\n\r").events == expected);
}

TEST_CASE("one BOM and one space are dropped") {
    CHECK(decode("\ufeffdata:  x: y\n\n\ufeffdata: z\n\n").events == std::vector<Event>{{"", " x: y"}});
}

TEST_CASE("comments, unknown fields, empty and unfinished events deliver nothing") {
    CHECK(decode(": data: x\n\nData: x\n\nevent: a\n\ndata:\n\ndata\n\ndata: cut\n").events.empty());
    CHECK(decode("event: a\n\ndata: x\n\n").events == std::vector<Event>{{"", "x"}});
}

TEST_CASE("an id counts once its event is finished") {
    CHECK(decode("id: 1\ndata:\n\n").id == "1");
    CHECK(decode("id: 1\n\ndata: x\n\nid: 2\ndata: cut\n").id == "1");
    CHECK(decode("id: 1\n\nid: a\0b\n\n"sv).id == "1");
    CHECK(decode("id: 1\n\nid\n\n").id.empty());
}

TEST_CASE("retry takes digits only") {
    CHECK(decode("retry: 250\nretry: -1\nretry: 1x\nretry:\n").retry == 250);
    CHECK(decode("retry: 99999999999999999999\n").retry == std::numeric_limits<int>::max());
    CHECK(!decode("data: x\n\n").retry);
}

TEST_CASE("the limit applies to each event and is final") {
    CHECK(decode("data: 1234\n\ndata: 5678\n\n", 10).events.size() == 2);
    CHECK(!decode("data: 12345", 10).within_limit);
    CHECK(!decode("data: 12\ndata: 34\n", 10).within_limit);
    CHECK(!decode(": an endless comment", 10).within_limit);

    const Decoded late = decode_in_pieces("data: a\n\ndata: 12345\n\ndata: b\n\n", 10, [] { return 1; });
    CHECK(!late.within_limit);
    CHECK(late.events == std::vector<Event>{{"", "a"}});
}

TEST_CASE("a large event may arrive byte by byte") {
    const std::string data(200'000, 'x');
    const Decoded result = decode_in_pieces("data: " + data + "\n\n", 1 << 20, [] { return 1; });
    CHECK(result.events == std::vector<Event>{{"", data}});
}

TEST_CASE("written text cannot start another event") {
    std::string out;
    write_event(out, {"a\n\ndata: forged", "1\r\n\revent: b\n"});
    CHECK(decode(out).events == std::vector<Event>{{"a", "1\n\nevent: b\n"}});
}

TEST_CASE("splitting never changes the result, and events survive being written") {
    constexpr std::array tokens{"data: "sv, "data"sv,   "\ndata:"sv, "event:"sv, "id: "sv,
                                "retry:"sv, "\ufeff"sv, "\n"sv,      "\n\n"sv,   "\r"sv,
                                "\r\n"sv,   ":"sv,      " "sv,       "7"sv};
    std::mt19937 random(1);
    std::size_t delivered = 0;
    for (int round = 0; round < 3000; ++round) {
        std::string bytes;
        for (int i = 0; i < 40; ++i) bytes += tokens[random() % tokens.size()];
        const std::size_t limit = 10 + random() % 80;
        const Decoded whole = decode(bytes, limit);
        CAPTURE(round);
        REQUIRE(decode_in_pieces(bytes, limit, [&] { return random() % 6; }) == whole);

        std::string written;
        for (const Event& event : whole.events) write_event(written, event);
        REQUIRE(decode(written).events == whole.events);
        delivered += whole.events.size();
    }
    CHECK(delivered > 1000);
}
