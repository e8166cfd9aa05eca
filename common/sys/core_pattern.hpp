// Whether kernel.core_pattern lets a crash carry memory out of the sandbox.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>

namespace cordon {

enum class CoreHandler : std::uint8_t { file, pipe, socket, empty, unreadable };

// The kernel picks the form by the first byte alone.
inline CoreHandler read_core_handler(int core_pattern) {
    std::array<char, 256> text{};
    const ssize_t size = ::pread(core_pattern, text.data(), text.size(), 0);
    if (size < 0) return CoreHandler::unreadable;
    if (size == 0 || text[0] == '\n') return CoreHandler::empty;
    return text[0] == '|' ? CoreHandler::pipe : text[0] == '@' ? CoreHandler::socket : CoreHandler::file;
}

// A limit of 0 stops only files. A limit of 1 stops pipes too. No limit stops a socket.
constexpr bool is_safe(CoreHandler handler, bool limit_pinned) {
    return handler == CoreHandler::file || (handler == CoreHandler::pipe && limit_pinned);
}

}  // namespace cordon
