#include "common/sys/fd.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

namespace cordon {

std::optional<std::string> read_all(int fd, std::size_t limit) {
    std::string bytes;
    for (std::size_t size = 0; size <= limit;) {
        if (size == bytes.size()) bytes.resize(std::max<std::size_t>(4096, size * 2));
        const ssize_t got = ::read(fd, &bytes[size], bytes.size() - size);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return std::nullopt;
        if (got == 0) {
            bytes.resize(size);
            return bytes;
        }
        size += static_cast<std::size_t>(got);
    }
    errno = EFBIG;
    return std::nullopt;
}

std::optional<std::string> read_file(int folder, const std::string& path, std::size_t limit) {
    const Fd file(::openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (!file) return std::nullopt;
    return read_all(file.get(), limit);
}

bool is_locked(const std::string& folder) {
    const Fd handle(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return handle && ::flock(handle.get(), LOCK_SH | LOCK_NB) != 0;
}

bool write_all(int fd, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t sent = ::write(fd, bytes.data(), bytes.size());
        if (sent < 0 && errno == EINTR) continue;
        if (sent < 0) return false;
        bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return true;
}

std::string_view without_bom(std::string_view text) {
    return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

}  // namespace cordon
