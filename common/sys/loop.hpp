// Owned handles on libuv's default loop. A callback may destroy its own handle as its last act.
#pragma once

#include <fcntl.h>
#include <uv.h>

#include <functional>
#include <initializer_list>
#include <optional>

#include "common/protocol/control.hpp"
#include "common/sys/buffer.hpp"
#include "common/sys/confine.hpp"
#include "common/sys/fd.hpp"

namespace cordon {

// Call before confinement. It installs a small filter that keeps libuv off io_uring, whose operations no
// filter sees. It does so even for a libuv that has no io_uring, because the inspector verifies the exact
// number of each process's filters.
[[nodiscard]] bool open_loop();
[[noreturn]] void run_loop(const Confined& proof);

// Runs `work` on a later turn, in order, when the caller's stack is gone.
void defer(std::function<void()> work);

inline constexpr std::array loop_rules{
    allow(SCMP_SYS(read)),
    allow(SCMP_SYS(write)),
    allow(SCMP_SYS(writev)),
    allow(SCMP_SYS(epoll_ctl)),
    allow(SCMP_SYS(epoll_wait)),
    allow(SCMP_SYS(epoll_pwait)),
    allow(SCMP_SYS(accept4)),
    allow(SCMP_SYS(ioctl)).arg(1, 0x5421 /* FIONBIO */),
    allow(SCMP_SYS(fcntl)).arg(1, F_SETPIPE_SZ),
};

class Timer {
public:
    explicit Timer(std::function<void()> fire);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer();

    void start(Millis after, Millis repeat = {});
    void stop();
    [[nodiscard]] bool active() const;

private:
    std::function<void()> fire_;
    uv_timer_t* handle_;
};

// Reports readiness of a descriptor that it borrows and makes non-blocking. An error reports both kinds.
class Poll {
public:
    Poll(int fd, std::function<void(int events)> ready);
    Poll(const Poll&) = delete;
    Poll& operator=(const Poll&) = delete;
    ~Poll();

    void want(int events);  // UV_READABLE, UV_WRITABLE, both or 0.

private:
    std::function<void(int)> ready_;
    uv_poll_t* handle_;
    int wanted_ = 0;
};

// A pipe or socket with a queue each way. It calls `changed` after bytes arrive, after the peer
// ends, and when queued output has gone out; never from inside one of its own methods.
class Stream {
public:
    Stream(Fd fd, std::function<void()> changed);

    Buffer input;

    void read(bool on);  // Off at first.
    void read_now();     // Takes what is there without waiting for the loop.
    // Makes room for a message of this size at once, where doubling would take up to twice as much.
    void expect(std::size_t size);
    void write(std::initializer_list<std::string_view> parts);
    void write_now();  // Sends what is queued without waiting for the loop.

    [[nodiscard]] bool ended() const { return ended_; }    // No more input will come.
    [[nodiscard]] bool broken() const { return broken_; }  // Output is being discarded.
    [[nodiscard]] std::size_t backlog() const { return output_.size(); }
    [[nodiscard]] int fd() const { return fd_.get(); }

private:
    void on_ready(int events);
    void update();

    Fd fd_;
    std::function<void()> changed_;
    Buffer output_;
    bool reading_ = false, ended_ = false, broken_ = false, widened_ = false;
    // Until the owner has been told that the backlog is gone. It may be waiting for that, and `write_now`
    // can clear a backlog between two turns.
    bool behind_ = false;
    Poll poll_;  // Last, so that it stops before the descriptor closes.
};

}  // namespace cordon
