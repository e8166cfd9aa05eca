#include <doctest/doctest.h>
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
