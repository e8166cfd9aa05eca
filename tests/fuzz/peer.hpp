// For the targets that play another process to the real code, over sockets and libuv's loop.
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include "common/sys/loop.hpp"
#include "gatewayd/guard/audit/log.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {

inline constexpr int above_slots = gatewayd_slot::first_courier + 1;

// Keeps libuv off the fixed descriptors, and the audit and named sockets in a folder of their own.
inline void prepare_process() {
    static std::string folder;
    if (!folder.empty()) return;
    folder = std::filesystem::temp_directory_path() / "cordon-fuzz-XXXXXX";
    HOLDS(::mkdtemp(folder.data()) != nullptr && ::chdir(folder.c_str()) == 0 && sodium_init() >= 0);
    HOLDS(std::atexit([] { std::filesystem::remove_all(folder); }) == 0);
    for (int taken = 0; taken < above_slots;) {
        taken = ::dup(STDERR_FILENO);
        HOLDS(taken >= 0);
    }
    HOLDS(open_loop());
}

// Enough for a message to be read, for the work that it defers, and for closed handles to be freed.
inline void turn_loop() {
    for (int turn = 0; turn < 3; ++turn) uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

// Making an audit takes longer than most inputs do, so they share one until it has grown large.
inline audit::Log& shared_log() {
    static std::optional<audit::Log> log;
    if (!log || log->tally().rows > 100'000) {
        log.reset();
        ::unlink(audit::database_name);
        ::unlink(audit::wal_name);
        log.emplace(false, -1);
    }
    log->on_row = nullptr;
    return *log;
}

// A socket in the process's own folder.
inline sockaddr_un address_of(std::string_view name) {
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(address.sun_path, sizeof address.sun_path - 1);
    return address;
}

inline Fd listen_at(std::string_view name) {
    Fd listener(::socket(AF_UNIX, SOCK_STREAM, 0));
    const sockaddr_un address = address_of(name);
    HOLDS(::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    HOLDS(::listen(listener.get(), 16) == 0);
    return listener;
}

// Cuts a stream into reads: a long one, a few short ones, and the rest. Each costs turns of the loop.
class Cuts {
public:
    explicit Cuts(Choices& choices) : first_(choices.number()), short_(1U + choices.byte() % 16U) {}

    [[nodiscard]] std::vector<std::string_view> of(std::string_view stream) const {
        Choices unread{stream};
        std::vector<std::string_view> reads{unread.bytes(first_ % (stream.size() + 1))};
        for (int count = 0; count < 3; ++count) reads.push_back(unread.bytes(short_));
        reads.push_back(unread.rest);
        return reads;
    }

private:
    std::size_t first_, short_;
};

// Our end of a socket whose other end is in a slot. It must outlive whatever takes that slot.
class Peer {
public:
    explicit Peer(int slot) : slot_(slot) {
        std::array<int, 2> ends{};
        HOLDS(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
        const Fd theirs(ends[0]);
        fd_.reset(ends[1]);
        HOLDS(::dup2(theirs.get(), slot) == slot);
    }
    Peer(const Peer&) = delete;
    Peer& operator=(const Peer&) = delete;
    // A slot that stayed free would be given to some other file, which the next Peer would then replace.
    ~Peer() { ::dup2(STDERR_FILENO, slot_); }

    [[nodiscard]] int fd() const { return fd_.get(); }
    void say(std::string_view bytes) const { write_all(fd_.get(), bytes); }
    void hang_up() const { ::shutdown(fd_.get(), SHUT_WR); }
    bool hear() {
        const std::span<char> room = heard.room(1 << 14);
        const ssize_t got = ::read(fd_.get(), room.data(), room.size());
        if (got > 0) heard.commit(got);
        return got > 0;
    }
    std::optional<json::Value> line() {
        const std::size_t length = heard.line_length();
        if (length == std::string_view::npos) return std::nullopt;
        auto value = json::parse(heard.view().substr(0, length), json::max_depth * 2);
        HOLDS(value && value->is_object());
        heard.consume(length + 1);
        return std::move(*value);
    }
    Buffer heard;

private:
    int slot_;
    Fd fd_;
};

}  // namespace cordon::fuzz
