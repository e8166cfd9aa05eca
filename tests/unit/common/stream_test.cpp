#include <doctest/doctest.h>
#include <malloc.h>
#include <sys/socket.h>

#include <array>

#include "common/sys/loop.hpp"

using namespace cordon;

// The guard's heartbeat sends between turns, and paused downloads go on only once it hears of the room.
TEST_CASE("a stream's owner hears that the backlog is gone, even if it went between two turns") {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    const Fd peer(ends[1]);
    int changes = 0;
    Stream stream(Fd(ends[0]), [&changes] { ++changes; });
    const std::string block(64 << 10, 'x');
    while (stream.backlog() == 0) stream.write({block});

    std::string room(block.size(), '\0');
    while (::read(peer.get(), room.data(), room.size()) > 0) stream.write_now();
    REQUIRE(stream.backlog() == 0);
    stream.write({"more"});

    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    CHECK(changes == 1);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    CHECK(changes == 1);
}

#ifndef __SANITIZE_ADDRESS__  // The sanitizer brings its own heap.
TEST_CASE("a large message's memory is given back before its peer has the last byte") {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    const Fd peer(ends[1]);
    Stream stream(Fd(ends[0]), [] {});
    std::string message(2 * large_block, '\0');
    for (std::size_t i = 0; i < message.size(); ++i) message[i] = static_cast<char>(i % 251);
    std::string arrived(message.size(), '\0');
    const std::size_t mapped_before = ::mallinfo2().hblkhd;
    stream.write({message});
    REQUIRE(::mallinfo2().hblkhd > mapped_before);

    std::size_t count = 0;
    std::size_t mapped_before_last_write = 0;
    while (count < message.size()) {
        count += std::max<ssize_t>(::read(peer.get(), &arrived[count], arrived.size() - count), 0);
        if (stream.backlog() > 0) mapped_before_last_write = ::mallinfo2().hblkhd;
        stream.write_now();
    }
    CHECK(mapped_before_last_write == mapped_before);
    CHECK((arrived == message));
}
#endif
