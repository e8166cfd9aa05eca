// Why a run could not start. Thrown only before admission, so its text can never hold payload.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "common/protocol/ending.hpp"

namespace cordon {

struct Failure {
    Ending ending;
    std::string message;  // The cause, then the fix.
};

// Exit code 2: the operator's command, configuration or input is wrong.
template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
    throw Failure{Ending::bad_configuration, fmt::format(format, std::forward<Args>(args)...)};
}

// Exit code 3: the host, the sandbox or a server is not fit to receive data.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
    throw Failure{Ending::refused, fmt::format(format, std::forward<Args>(args)...)};
}

inline const char* last_error() {
    return std::strerror(errno);
}

// For system calls that fail only on a broken or exhausted host.
template <typename T>
T must(T result, std::string_view doing) {
    if (result < 0) refuse("cannot {}: {}", doing, last_error());
    return result;
}

}  // namespace cordon
