// How a process that cannot connect gets a socket. Its channel to the dialer is bound to one configured host
// and port, so a request says nothing but "one more": it is one byte, and so is each answer.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "common/protocol/control.hpp"
#include "common/sys/fd.hpp"

namespace cordon::dial {

enum class Result : std::uint8_t { connected, unresolved, refused, unreachable, timeout, dialer_lost };

// A client leaves no more requests unanswered than this.
inline constexpr std::size_t max_pending = 32;

struct Answer {
    Result result;
    Fd socket;  // Connected and non-blocking, with TCP_NODELAY and keep-alive probes.
};

// Room for one byte and one descriptor.
struct Envelope {
    Envelope() = default;
    Envelope(const Envelope&) = delete;
    Envelope& operator=(const Envelope&) = delete;

    Result result = Result::dialer_lost;
    iovec byte{&result, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{.msg_iov = &byte,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = CMSG_LEN(sizeof(int))};
};

// Needs `write`.
inline bool ask(int channel) {
    return send_byte(channel, 0);
}

// Needs `recvmsg`. Nothing if no answer is there yet. Answers come in no order: any one serves any request.
inline std::optional<Answer> receive(int channel) {
    Envelope envelope;
    const ssize_t got = ::recvmsg(channel, &envelope.message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (got <= 0 || envelope.result > Result::dialer_lost) return Answer{Result::dialer_lost};
    const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int))) {
        int socket = -1;
        std::memcpy(&socket, CMSG_DATA(rights), sizeof socket);
        return Answer{Result::connected, Fd(socket)};
    }
    // The kernel drops a descriptor for which this process has no room.
    return Answer{envelope.result == Result::connected ? Result::unreachable : envelope.result};
}

// The dialer's side. False if the client has gone, or does not read its answers.
inline bool send(int channel, const Answer& answer) {
    Envelope envelope;
    envelope.result = answer.result;
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.message);
    *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    const int socket = answer.socket.get();
    std::memcpy(CMSG_DATA(rights), &socket, sizeof socket);
    if (!answer.socket) envelope.message.msg_controllen = 0;
    return ::sendmsg(channel, &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

}  // namespace cordon::dial
