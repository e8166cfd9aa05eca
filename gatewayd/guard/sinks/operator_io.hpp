// The operator's stdin, stdout and stderr. Other programs share them, so they stay in blocking mode,
// and are touched only when ready: a slow pipe must not silence gatewayd.
#pragma once

#include <deque>

#include "common/sys/loop.hpp"

namespace cordon::gatewayd {

class Readiness {
public:
    Readiness(int fd, std::uint32_t epoll_events, std::function<void()> ready);

    void wait();  // Calls `ready` once.
    [[nodiscard]] bool is_ready() const;
    [[nodiscard]] bool is_file() const { return !poll_; }

private:
    std::function<void()> ready_;
    Fd epoll_;  // Stands between libuv and the descriptor, which libuv would make non-blocking.
    std::optional<Poll> poll_;
};

class Inlet {
public:
    // Gets the bytes, or an errno: EFBIG past the limit.
    using Done = std::function<void(std::string bytes, int error)>;
    Inlet(int fd, std::size_t limit, Done done);

    void start() { readiness_.wait(); }

private:
    void take();

    int fd_;
    std::size_t limit_;
    Done done_;
    std::string bytes_;
    Readiness readiness_;
};

class Outlet {
public:
    explicit Outlet(int fd);

    // Control characters are escaped for a terminal.
    void write(std::string bytes, std::function<void(bool written)> done);
    // So that the summary starts a line of its own. A result in a file or a pipe stays as it is.
    void end_line();

private:
    void pump();

    int fd_;
    bool terminal_, in_line_ = false;
    std::deque<std::pair<std::string, std::function<void(bool)>>> queue_;
    std::size_t sent_ = 0;
    Readiness readiness_;
};

}  // namespace cordon::gatewayd
