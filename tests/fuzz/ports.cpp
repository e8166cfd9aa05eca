// What the roles that forward ports read: heads, and the kernel's word on who has connected.
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>

#include "gatewayd/ports/heads.hpp"
#include "gatewayd/ports/owner.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

// Whatever head the agent's server sends, the browser gets one head, with Cordon's policy and no other.
void check_ports(std::string_view input) {
    static const ports::Heads heads(std::array<std::uint16_t, 1>{3000});
    if (const ports::Checked request = heads.request(input))
        HOLDS(request->text.find(ports::end_of_head) + ports::end_of_head.size() == request->text.size());
    const ports::Checked response = heads.response(input, input.size() % 2 == 0);
    if (!response || response->text.empty()) return;
    const std::string& text = response->text;
    HOLDS(text.find(ports::end_of_head) + ports::end_of_head.size() == text.size());
    for (std::size_t at = 0; at < text.size(); ++at) HOLDS((text[at] == '\r') == (text[at + 1] == '\n'));
    constexpr std::string_view policy = "\nContent-Security-Policy:";
    HOLDS(text.contains(policy) && text.find(policy) == text.rfind(policy));
}

Seeds ports_seeds() {
    return {
        "GET /a HTTP/1.1\r\nHost: localhost:3000\r\nOrigin: http://localhost:3000\r\nUpgrade: "
        "websocket\r\n\r\n",
        "HTTP/1.0 302 Found\r\nLocation: http://localhost:3000/a\r\nX-A: b\r\n c\r\nContent-Length: "
        "1\r\n\r\n",
        "HTTP/1.1 101 A\r\nContent-Security-Policy: report-uri /a\r\nSec-WebSocket-Accept: a\r\n\r\n"};
}

struct SocketReply {
    nlmsghdr header;
    inet_diag_msg body;
};

// A socket pair stands in for netlink. Only a whole description of an open connection names an owner, since
// an error, a short reply or a closed socket would read as root's.
void check_socket_owner(std::string_view input) {
    std::array<int, 2> ends{};
    HOLDS(::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    const Fd table(ends[0]), kernel(ends[1]);
    HOLDS(write_all(kernel.get(), input));
    SocketReply reply{};
    const bool whole = input.copy(reinterpret_cast<char*>(&reply), sizeof reply) == sizeof reply;
    const bool open = whole && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                      reply.body.idiag_state == TCP_ESTABLISHED && reply.body.idiag_inode != 0;
    const std::optional<uid_t> owner = ports::owner_of_peer(table.get(), -1);
    HOLDS(open ? owner == reply.body.idiag_uid : !owner);
    // Nothing of this reply is left to be taken for the next connection's.
    HOLDS(!ports::owner_of_peer(table.get(), -1));
}

Seeds socket_owner_seeds() {
    const auto bytes = [](std::uint16_t type, std::uint8_t state, std::uint32_t inode) {
        const SocketReply reply{{.nlmsg_type = type},
                                {.idiag_state = state, .idiag_uid = 7, .idiag_inode = inode}};
        return std::string(reinterpret_cast<const char*>(&reply), sizeof reply);
    };
    const std::string open = bytes(SOCK_DIAG_BY_FAMILY, TCP_ESTABLISHED, 1);
    return {open + open, open.substr(0, open.size() - 1), bytes(NLMSG_ERROR, TCP_ESTABLISHED, 1),
            bytes(SOCK_DIAG_BY_FAMILY, TCP_TIME_WAIT, 1), bytes(SOCK_DIAG_BY_FAMILY, TCP_ESTABLISHED, 0)};
}

const Target ports_target("ports", check_ports, ports_seeds);
const Target socket_owner_target("socket_owner", check_socket_owner, socket_owner_seeds);

}  // namespace
}  // namespace cordon::fuzz
