#include <fcntl.h>
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>

#include "common/text/failure.hpp"
#include "inspector/host/allowances.hpp"
#include "inspector/runtime/sandbox.hpp"

namespace cordon::inspector {
namespace {

// Returns an errno. Without root, the right to enter comes from owning the sandbox's user namespace.
int open_listener(int network, int owner, int destination) {
    if ((owner >= 0 && ::setns(owner, CLONE_NEWUSER) != 0) || ::setns(network, CLONE_NEWNET) != 0)
        return errno;
    const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket) return errno;
    const sockaddr_in address{AF_INET, htons(loopback_port), {htonl(INADDR_LOOPBACK)}};
    const int on = 1;
    const bool made =
        ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
        ::listen(socket.get(), 256) == 0 && ::dup3(socket.get(), destination, O_CLOEXEC) >= 0;
    return made ? 0 : errno;
}

}  // namespace

Fd listen_inside(pid_t pid) {
    const Fd network(must(::open(fmt::format("/proc/{}/ns/net", pid).c_str(), O_RDONLY | O_CLOEXEC),
                          "open the sandbox's network"));
    const Fd owner(::geteuid() == 0
                       ? -1
                       : must(::ioctl(network.get(), NS_GET_USERNS), "open the sandbox's user namespace"));
    Fd listener = open_null();
    // Nobody returns from a user namespace, so a child goes in. It shares our descriptor table.
    const pid_t child = must_start(::syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
    if (child == 0) ::_exit(open_listener(network.get(), owner.get(), listener.get()));
    int status = 0;
    must(::waitpid(child, &status, 0), "wait for a process");
    errno = WEXITSTATUS(status);
    if (status != 0)
        refuse("cannot listen on port {} of the sandbox's loopback: {}", loopback_port, last_error());
    return listener;
}

}  // namespace cordon::inspector
