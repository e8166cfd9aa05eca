#include "common/sys/kill.hpp"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

namespace cordon {

bool wait_readable(int fd, Millis timeout) {
    const Millis until = now() + timeout;
    pollfd entry{.fd = fd, .events = POLLIN};
    int ready = 0;
    do {
        ready = ::poll(&entry, 1, static_cast<int>(std::max(until - now(), Millis(0)).count()));
    } while (ready < 0 && errno == EINTR);
    return ready > 0 && (entry.revents & POLLNVAL) == 0;
}

bool send_signal(int pidfd, int signal) {
    return ::syscall(SYS_pidfd_send_signal, pidfd, signal, nullptr, 0) == 0;
}

bool kill_and_confirm(std::span<const int> pidfds) {
    for (int attempt = 0; attempt < 3; ++attempt) {
        for (const int pidfd : pidfds) send_signal(pidfd, SIGKILL);
        const Millis until = now() + Millis(5000);
        if (std::ranges::all_of(pidfds, [until](int fd) { return wait_readable(fd, until - now()); }))
            return true;
    }
    return false;
}

bool retire(int pidfd, Millis grace) {
    return wait_readable(pidfd, grace) || kill_and_confirm(std::span(&pidfd, 1));
}

}  // namespace cordon
