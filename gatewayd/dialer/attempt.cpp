#include "gatewayd/dialer/attempt.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

namespace cordon::dialer {
namespace {

constexpr Millis head_start{200};
constexpr Millis connect_timeout{10'000};
constexpr int keep_alive_seconds = 60;

// Whoever receives the socket may set no option on it.
bool set_options(int socket) {
    const auto set = [socket](int level, int name, int value) {
        return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
    };
    return set(IPPROTO_TCP, TCP_NODELAY, 1) && set(SOL_SOCKET, SO_KEEPALIVE, 1) &&
           set(IPPROTO_TCP, TCP_KEEPIDLE, keep_alive_seconds) &&
           set(IPPROTO_TCP, TCP_KEEPINTVL, keep_alive_seconds);
}

}  // namespace

Attempt::Attempt(std::vector<SocketAddress> addresses, std::function<void(dial::Answer)> done)
    : addresses_(std::move(addresses)),
      done_(std::move(done)),
      next_([this] { try_next(); }),
      overdue_([this] { finish({dial::Result::timeout}); }) {
    next_.start(Millis(0));
    overdue_.start(connect_timeout);
}

void Attempt::try_next() {
    while (tried_ < addresses_.size()) {
        const SocketAddress& address = addresses_[tried_++];
        Fd socket(::socket(address.bytes.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
        if (!socket || !set_options(socket.get())) continue;
        const auto* target = reinterpret_cast<const sockaddr*>(&address.bytes);
        if (::connect(socket.get(), target, address.size) != 0 && errno != EINPROGRESS) {
            note(errno);
            continue;
        }
        const auto candidate = candidates_.emplace(candidates_.end());
        candidate->socket = std::move(socket);
        candidate->poll.emplace(candidate->socket.get(), [this, candidate](int) { settle(candidate); });
        candidate->poll->want(UV_WRITABLE);
        return next_.start(head_start);
    }
    if (candidates_.empty()) finish({failure_});
}

void Attempt::settle(std::list<Candidate>::iterator candidate) {
    candidate->poll.reset();
    Fd socket = std::move(candidate->socket);
    candidates_.erase(candidate);
    int error = 0;
    socklen_t size = sizeof error;
    if (::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0)
        return finish({dial::Result::connected, std::move(socket)});
    note(error);
    try_next();
}

// A refusal says the most: somebody is there.
void Attempt::note(int error) {
    if (error == ECONNREFUSED) failure_ = dial::Result::refused;
}

void Attempt::finish(dial::Answer answer) {
    next_.stop();
    overdue_.stop();
    candidates_.clear();
    std::exchange(done_, {})(std::move(answer));
}

}  // namespace cordon::dialer
