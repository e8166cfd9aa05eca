#include "gatewayd/relay/splice.hpp"

#include <sys/socket.h>

namespace cordon::relay {
namespace {

constexpr std::size_t buffer_size = 64 << 10;

void reset_on_close(int socket) {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace

void reset_connection(Fd socket) {
    reset_on_close(socket.get());
}

Splice::Splice(Fd server, Fd destination, std::function<void()> changed)
    : server_(std::move(server)),
      destination_(std::move(destination)),
      out_{.from = server_.get(), .to = destination_.get(), .buffer = std::vector<char>(buffer_size)},
      in_{.from = destination_.get(), .to = server_.get(), .buffer = std::vector<char>(buffer_size)},
      changed_(std::move(changed)),
      server_poll_(server_.get(), [this](int) { copy(); }),
      destination_poll_(destination_.get(), [this](int) { copy(); }) {
    watch();
}

// It reads only when all is sent, so an end or a failure never overtakes data.
void Splice::Flow::advance() {
    if (state != State::open) return;
    if (unsent.empty()) {
        const ssize_t got = ::read(from, buffer.data(), buffer.size());
        if (got < 0 && errno != EAGAIN) state = State::cut;
        if (got == 0) {
            ::shutdown(to, SHUT_WR);
            state = State::done;
        }
        if (got <= 0) return;
        unsent = {buffer.data(), static_cast<std::size_t>(got)};
    }
    const ssize_t sent = ::write(to, unsent.data(), unsent.size());
    if (sent >= 0) unsent.remove_prefix(static_cast<std::size_t>(sent));
    if (sent < 0 && errno != EAGAIN) state = State::cut;
}

int Splice::Flow::wants_of_source() const {
    return state == State::open && unsent.empty() ? UV_READABLE : 0;
}

int Splice::Flow::wants_of_target() const {
    return state == State::open && !unsent.empty() ? UV_WRITABLE : 0;
}

void Splice::watch() {
    server_poll_.want(out_.wants_of_source() | in_.wants_of_target());
    destination_poll_.want(in_.wants_of_source() | out_.wants_of_target());
}

void Splice::copy() {
    // Inward first: a destination that hangs up often says why just before.
    in_.advance();
    out_.advance();
    watch();
    const std::function<void()> changed = changed_;
    changed();
}

void Splice::settle() {
    if (!is_cut()) return;
    reset_on_close(server_.get());
    reset_on_close(destination_.get());
}

}  // namespace cordon::relay
