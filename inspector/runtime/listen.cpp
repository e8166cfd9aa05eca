#include "inspector/runtime/listen.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/ipv6.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "common/text/failure.hpp"
#include "inspector/host/allowances.hpp"
#include "inspector/runtime/sandbox.hpp"

namespace cordon::inspector {
namespace {

constexpr int loopback_index = 1;

template <typename SocketAddress>
bool bind_to(int socket, const SocketAddress& address) {
    return ::bind(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

bool bind_ipv4(int socket, const Address& address, std::size_t alias) {
    sockaddr_in place{AF_INET, 0};
    ::inet_pton(AF_INET, address.host.c_str(), &place.sin_addr);
    if (address.host != "127.0.0.1") {
        ifreq request{};
        fmt::format("lo:{}", alias).copy(request.ifr_name, IFNAMSIZ - 1);
        std::memcpy(&request.ifr_addr, &place, sizeof place);
        if (::ioctl(socket, SIOCSIFADDR, &request) != 0 && errno != EEXIST) return false;
    }
    place.sin_port = htons(address.port);
    return bind_to(socket, place);
}

bool bind_ipv6(int socket, const Address& address) {
    sockaddr_in6 place{AF_INET6, htons(address.port)};
    ::inet_pton(AF_INET6, address.host.c_str(), &place.sin6_addr);
    // Docker turns IPv6 off. This setting belongs to the network that opens it, which is the sandbox's.
    const Fd off(::open("/proc/sys/net/ipv6/conf/lo/disable_ipv6", O_WRONLY | O_CLOEXEC));
    if (off) write_all(off.get(), "0");
    in6_ifreq request{place.sin6_addr, 128, loopback_index};
    if (::ioctl(socket, SIOCSIFADDR, &request) != 0 && errno != EEXIST) return false;
    // A new address is tentative for a moment.
    const int on = 1;
    return ::setsockopt(socket, IPPROTO_IP, IP_FREEBIND, &on, sizeof on) == 0 && bind_to(socket, place);
}

bool open_listener(const Address& address, int type, std::size_t index, const Fd& destination) {
    const bool ipv6 = address.host.contains(':');
    const Fd socket(::socket(ipv6 ? AF_INET6 : AF_INET, type | SOCK_CLOEXEC, 0));
    const int on = 1;
    if (!socket || !(ipv6 ? bind_ipv6(socket.get(), address) : bind_ipv4(socket.get(), address, index)))
        return false;
    const bool ready =
        type == SOCK_DGRAM || (::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
                               ::listen(socket.get(), SOMAXCONN) == 0);
    return ready && ::dup3(socket.get(), destination.get(), O_CLOEXEC) >= 0;
}

// Returns an errno. Without root, the right to enter comes from owning the sandbox's user namespace.
int open_listeners(int network, int owner, const std::vector<Address>& addresses, int type,
                   const std::vector<Fd>& slots) {
    if ((owner >= 0 && ::setns(owner, CLONE_NEWUSER) != 0) || ::setns(network, CLONE_NEWNET) != 0)
        return errno;
    for (std::size_t i = 0; i < addresses.size(); ++i) {
        if (!open_listener(addresses[i], type, i, slots[i])) return errno;
    }
    return 0;
}

}  // namespace

std::vector<Fd> listen_inside(pid_t pid, const std::vector<Address>& addresses, int type) {
    const std::string path = fmt::format("/proc/{}/ns/net", pid);
    const Fd network(must(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "open the sandbox's network"));
    // The verifier has refused this already. It is too grave to leave to one check: the host would be
    // changed.
    if (std::filesystem::equivalent(path, "/proc/self/ns/net")) refuse("the sandbox has the host's network");
    const Fd owner(::geteuid() == 0
                       ? -1
                       : must(::ioctl(network.get(), NS_GET_USERNS), "open the sandbox's user namespace"));
    std::vector<Fd> listeners;
    while (listeners.size() < addresses.size()) listeners.push_back(open_null());
    // A process cannot leave a user namespace again, so a child goes in. It shares our descriptor table.
    const pid_t child = must_start(::syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
    if (child == 0) ::_exit(open_listeners(network.get(), owner.get(), addresses, type, listeners));
    int status = 0;
    must(::waitpid(child, &status, 0), "wait for a process");
    errno = WEXITSTATUS(status);
    if (status != 0) refuse("cannot listen on the sandbox's loopback: {}", last_error());
    return listeners;
}

Fd listen_inside(pid_t pid) {
    return std::move(listen_inside(pid, {{"127.0.0.1", loopback_port}}).front());
}

}  // namespace cordon::inspector
