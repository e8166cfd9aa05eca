// What the inspector says to the operator. Text from files and users stays text.
#pragma once

#include <fmt/core.h>

#include <cstdlib>

#include "common/sys/fd.hpp"
#include "common/text/answer.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"

namespace cordon::inspector {

enum class Colour : std::uint8_t { red = 31, green = 32, yellow = 33 };

[[nodiscard]] inline bool wants_colour(int fd) {
    const char* refusal = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    return ::isatty(fd) == 1 && (refusal == nullptr || *refusal == '\0') &&
           (terminal == nullptr || terminal != std::string_view("dumb"));
}

[[nodiscard]] inline std::string paint(std::string_view word, Colour colour, bool wanted) {
    return wanted ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), word) : std::string(word);
}

// One line on stdout.
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
    print_answer(printable(fmt::format(format, std::forward<Args>(args)...)) + '\n');
}

inline void complain(std::string_view message) {
    write_all(STDERR_FILENO, "cordon: " + printable(message) + '\n');
}

}  // namespace cordon::inspector
