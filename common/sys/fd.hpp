// An owned descriptor, and whole-buffer reads and writes on blocking ones.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace cordon {

class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(other.release()) {}
    Fd& operator=(Fd&& other) noexcept {
        reset(other.release());
        return *this;
    }
    ~Fd() { reset(); }

    [[nodiscard]] int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }
    [[nodiscard]] int release() { return std::exchange(fd_, -1); }

    // Keeps errno, and never retries: Linux has freed the number even when close fails.
    void reset(int fd = -1) {
        const int saved = errno;
        if (fd_ >= 0) ::close(fd_);
        fd_ = fd;
        errno = saved;
    }

private:
    int fd_ = -1;
};

// Reads to the end. Gives nothing on an error, with errno EFBIG past the limit.
[[nodiscard]] std::optional<std::string> read_all(int fd, std::size_t limit);
[[nodiscard]] std::optional<std::string> read_file(int folder, const std::string& path, std::size_t limit);

// Some process holds an exclusive `flock` on it.
[[nodiscard]] bool is_locked(const std::string& folder);
bool write_all(int fd, std::string_view bytes);

// The text without the byte order mark that Windows editors put first.
[[nodiscard]] std::string_view without_bom(std::string_view text);

}  // namespace cordon
