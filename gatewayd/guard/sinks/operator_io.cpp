#include "gatewayd/guard/sinks/operator_io.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <climits>

#include "common/text/failure.hpp"
#include "common/text/printable.hpp"

namespace cordon::gatewayd {

Readiness::Readiness(int fd, std::uint32_t epoll_events, std::function<void()> ready)
    : ready_(std::move(ready)), epoll_(must(::epoll_create1(0), "make an epoll set")) {
    epoll_event event{.events = epoll_events};
    if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) return;  // A file is always ready.
    poll_.emplace(epoll_.get(), [this](int) {
        // stdout and stderr may be one pipe, and the other may just have filled it.
        if (!is_ready()) return;
        poll_->want(0);
        ready_();
    });
}

bool Readiness::is_ready() const {
    epoll_event event{};
    return is_file() || ::epoll_wait(epoll_.get(), &event, 1, 0) == 1;
}

void Readiness::wait() {
    if (poll_) return poll_->want(UV_READABLE);
    defer(ready_);
}

Inlet::Inlet(int fd, std::size_t limit, Done done)
    : fd_(fd), limit_(limit), done_(std::move(done)), readiness_(fd, EPOLLIN, [this] { take(); }) {}

void Inlet::take() {
    constexpr std::size_t step = 256 << 10;
    const std::size_t before = bytes_.size();
    bytes_.resize(before + std::clamp<std::size_t>(before, PIPE_BUF, step));
    const ssize_t got = ::read(fd_, &bytes_[before], bytes_.size() - before);
    int error = got < 0 && errno != EAGAIN && errno != EINTR ? errno : 0;
    bytes_.resize(before + static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    if (bytes_.size() > limit_) error = EFBIG;
    if (got != 0 && error == 0) return readiness_.wait();
    done_(std::move(bytes_), error);
}

Outlet::Outlet(int fd)
    : fd_(fd), terminal_(::isatty(fd) == 1), readiness_(fd, EPOLLOUT, [this] { pump(); }) {}

void Outlet::write(std::string bytes, std::function<void(bool)> done) {
    queue_.emplace_back(terminal_ ? printable(bytes) : std::move(bytes), std::move(done));
    readiness_.wait();
}

void Outlet::end_line() {
    if (in_line_ && (terminal_ || fd_ == STDERR_FILENO) && readiness_.is_ready()) write_all(fd_, "\n");
}

void Outlet::pump() {
    if (queue_.empty()) return;
    // As much as a ready descriptor of each kind takes without blocking.
    const std::size_t step = readiness_.is_file() ? 1 << 20 : terminal_ ? 128 : PIPE_BUF;
    const std::string_view piece = std::string_view(queue_.front().first).substr(sent_, step);
    const ssize_t written = piece.empty() ? 0 : ::write(fd_, piece.data(), piece.size());
    const bool failed = written < 0 && errno != EAGAIN && errno != EINTR;
    if (written > 0) sent_ += static_cast<std::size_t>(written);
    if (written > 0) in_line_ = piece[written - 1] != '\n';
    if (failed || sent_ == queue_.front().first.size()) {
        const auto done = std::move(queue_.front().second);
        queue_.pop_front();
        sent_ = 0;
        done(!failed);
    }
    if (!queue_.empty()) readiness_.wait();
}

}  // namespace cordon::gatewayd
