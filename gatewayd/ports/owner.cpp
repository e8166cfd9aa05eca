#include "gatewayd/ports/owner.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>

namespace cordon::ports {
namespace {

struct End {
    sa_family_t family = 0;
    in_port_t port = 0;
    std::array<std::uint32_t, 4> address{};
};

End end_of(int socket, int (*name)(int, sockaddr*, socklen_t*)) {
    sockaddr_in6 six{};
    socklen_t size = sizeof six;
    if (name(socket, reinterpret_cast<sockaddr*>(&six), &size) != 0) return {};
    sockaddr_in four{};
    std::memcpy(&four, &six, sizeof four);
    End end{six.sin6_family, six.sin6_port, {four.sin_addr.s_addr}};
    if (end.family == AF_INET6) std::memcpy(end.address.data(), &six.sin6_addr, sizeof six.sin6_addr);
    return end;
}

// The kernel has queued its answer by the time that the write returns.
std::optional<inet_diag_msg> look_up(int table, const End& own, const End& peer) {
    struct {
        nlmsghdr header{.nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST};
        inet_diag_req_v2 body{.sdiag_protocol = IPPROTO_TCP, .idiag_states = ~0U};
    } question;
    question.header.nlmsg_len = sizeof question;
    question.body.sdiag_family = static_cast<std::uint8_t>(own.family);
    inet_diag_sockid& id = question.body.id;
    id = {.idiag_sport = own.port,
          .idiag_dport = peer.port,
          .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    std::memcpy(&id.idiag_src, own.address.data(), sizeof id.idiag_src);
    std::memcpy(&id.idiag_dst, peer.address.data(), sizeof id.idiag_dst);
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } answer{};
    const bool answered = ::write(table, &question, sizeof question) == sizeof question &&
                          ::read(table, &answer, sizeof answer) == sizeof answer;
    if (!answered || answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;
    return answer.body;
}

}  // namespace

Fd open_socket_table() {
    return Fd(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
}

std::optional<uid_t> owner_of_peer(int table, int connection) {
    const auto found = look_up(table, end_of(connection, ::getpeername), end_of(connection, ::getsockname));
    // A socket that its owner has closed is listed as root's.
    if (!found || found->idiag_state != TCP_ESTABLISHED || found->idiag_inode == 0) return std::nullopt;
    return found->idiag_uid;
}

bool knows_owners(int table, int listener) {
    return look_up(table, end_of(listener, ::getsockname), {}).has_value();
}

}  // namespace cordon::ports
