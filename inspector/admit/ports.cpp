#include "inspector/admit/ports.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/protocol/ports.hpp"
#include "common/text/failure.hpp"
#include "inspector/admit/plumbing.hpp"

namespace cordon::inspector {
namespace {

// Empty on a host without IPv6.
template <typename SocketAddress>
Fd listen_on(int family, const SocketAddress& address, std::uint16_t port) {
    Fd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    const bool listens =
        socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        ::listen(socket.get(), SOMAXCONN) == 0;
    if (listens) return socket;
    if (family == AF_INET6 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL)) return {};
    reject("cannot forward port {}: {}; {}", port, last_error(),
           errno == EADDRINUSE ? "stop the program that has it on this host, or choose another"
                               : "choose another");
}

Command end_of_ports(const char* role, Plumbing& plumbing, int guards_slot) {
    Command command{.argv = {sibling("cordon-gatewayd"), role}, .env = child_environment()};
    Pipe link = make_payload_link();
    plumbing.guard.give(guards_slot, std::move(link.read));
    command.slots.give(ports::slot::guard, std::move(link.write));
    return command;
}

void start_outer_end(Run& run, Plumbing& plumbing, const Ports& planned) {
    Command command = end_of_ports("ports-outer", plumbing, ports::guards_outer_slot);
    int slot = ports::slot::first_listener;
    const auto add = [&](Fd listener, std::uint16_t port) {
        if (!listener) return;
        command.slots.give(slot++, std::move(listener));
        command.argv.push_back(std::to_string(port));
    };
    // "localhost" means both, and another account could otherwise take the one that is left.
    for (const std::uint16_t port : planned.forward) {
        add(listen_on(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}, port), port);
        add(listen_on(AF_INET6, sockaddr_in6{AF_INET6, htons(port), 0, in6addr_loopback}, port), port);
    }
    run.start_helper({.name = "the outer end of the ports", .command = std::move(command)});
}

}  // namespace

void add_ports(Run& run, Plumbing& plumbing) {
    const Plan& plan = run.config.plan;
    if (!plan.ports) return;
    start_outer_end(run, plumbing, *plan.ports);
    Command inner = end_of_ports("ports-inner", plumbing, ports::guards_inner_slot);
    plumbing.with_agent.emplace_back([&run, command = std::move(inner)]() mutable {
        const std::string path = fmt::format("/proc/{}/ns/net", run.agent->pid());
        command.slots.give(ports::slot::network, Fd(must(::open(path.c_str(), O_RDONLY | O_CLOEXEC),
                                                         "open the sandbox's network")));
        run.start_helper({.name = "the inner end of the ports", .command = std::move(command)});
    });
}

}  // namespace cordon::inspector
