// The inner end of forwarded ports: connects to the agent's servers, and copies bytes without parsing them.
//
// Holds:          a place in the sandbox's network namespace, and one socket to the guard.
// If compromised: has the agent's powers and no more.
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <csignal>
#include <map>

#include "common/sys/helper.hpp"
#include "common/text/failure.hpp"
#include "gatewayd/ports/main.hpp"
#include "gatewayd/ports/pump.hpp"

namespace cordon::ports {
namespace {

constexpr std::array inner_rules{
    allow(SCMP_SYS(socket)).arg(0, AF_INET).arg(1, SOCK_STREAM),
    allow(SCMP_SYS(socket)).arg(0, AF_INET6).arg(1, SOCK_STREAM),
    allow(SCMP_SYS(connect)),
    allow(SCMP_SYS(setsockopt)).arg(1, SOL_SOCKET).arg(2, SO_SNDTIMEO),
    allow(SCMP_SYS(setsockopt)).arg(1, IPPROTO_TCP).arg(2, TCP_NODELAY),
};

// Without root, the right to enter comes from owning the sandbox's user namespace. This process would count
// as root in that one, so it goes on to an empty one of its own.
bool enter_sandbox_network() {
    const Fd network(slot::network);
    if (::geteuid() == 0) return ::setns(network.get(), CLONE_NEWNET) == 0;
    const Fd owner(::ioctl(network.get(), NS_GET_USERNS));
    return ::setns(owner.get(), CLONE_NEWUSER) == 0 && ::setns(network.get(), CLONE_NEWNET) == 0 &&
           ::unshare(CLONE_NEWUSER) == 0;
}

// On a loopback the answer comes at once, unless the agent's server lets its queue fill up.
template <typename SocketAddress>
Fd connect_to(int family, const SocketAddress& address) {
    Fd socket(::socket(family, SOCK_STREAM, 0));
    if (socket.get() < 0) return {};
    const timeval patience{.tv_sec = 3};
    const int on = 1;
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return {};
    return socket;
}

// A server that listens on "localhost" may have either address.
Fd connect_to_server(std::uint16_t port) {
    Fd socket = connect_to(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}});
    return socket ? std::move(socket)
                  : connect_to(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback});
}

class Inner {
private:
    void hear(Kind kind, std::uint32_t id, std::string_view body) {
        if (const auto found = pumps_.find(id); found != pumps_.end()) return found->second.hear(kind, body);
        if (kind != Kind::open) return;
        Fd socket = connect_to_server(terminal::value_in<std::uint16_t>(body).value_or(0));
        link_.send(socket ? Kind::more : Kind::close, id);
        if (socket) pumps_.try_emplace(id, std::move(socket), link_, id, [this, id] { pumps_.erase(id); });
    }

    Link link_{slot::guard,
               [this](Kind kind, std::uint32_t id, std::string_view body) { hear(kind, id, body); }};
    std::map<std::uint32_t, Pump> pumps_;
};

}  // namespace

int inner_main(const std::vector<std::string>& /*args*/) {
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    if (!enter_sandbox_network()) refuse("cannot enter the sandbox's network for [ports]: {}", last_error());
    if (!open_loop()) refuse("cannot start an event loop; raise the limit on open files");
    Inner inner;
    Filter filter(SCMP_ACT_KILL_PROCESS);
    filter.add(runtime_rules);
    filter.add(loop_rules);
    filter.add(inner_rules);
    const auto proof = drop_privileges(uids::relay, Keep::nothing) ? confine(filter) : std::nullopt;
    if (!proof) refuse("the inner end of the ports cannot confine itself: {}", last_error());
    report_confined(*proof);
    run_loop(*proof);
}

}  // namespace cordon::ports
