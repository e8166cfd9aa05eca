#include "common/protocol/control.hpp"

#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace cordon {
namespace {

Millis read_clock(clockid_t clock) {
    timespec time{};
    if (::clock_gettime(clock, &time) != 0) ::_exit(255);  // No lease can be kept without it.
    return Millis(time.tv_sec * 1000 + time.tv_nsec / 1'000'000);
}

}  // namespace

Millis now() {
    return read_clock(CLOCK_MONOTONIC);
}

Millis since_boot() {
    return read_clock(CLOCK_BOOTTIME);
}

bool send_byte(int fd, std::uint8_t byte) {
    return ::write(fd, &byte, 1) == 1;
}

int receive_byte(int fd) {
    std::uint8_t byte = 0;
    const ssize_t got = ::read(fd, &byte, 1);
    if (got == 1) return byte;
    return got < 0 && (errno == EAGAIN || errno == EINTR) ? no_byte_yet : no_more_bytes;
}

}  // namespace cordon
