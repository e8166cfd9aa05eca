#include "inspector/tools/pin/consent.hpp"

#include <termios.h>

#include <array>

#include "inspector/console.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

std::string describe_pins(const json::Array& pins) {
    std::string text;
    for (const json::Value& pin : pins) {
        const std::string_view status = pin["status"].string();
        text += fmt::format("{:<8} {:<12} {:<24} {}{}\n", status, pin["kind"].string(), pin["name"].string(),
                            status == "changed" ? fmt::format("{} -> ", pin["was"].string()) : "",
                            pin["digest"].string());
        // The margin keeps a server's line from passing for one of ours. Empty lines are left out, since
        // enough of them would push what came before off the screen.
        for (const std::string_view line : proc::split(pin["text"].string(), "\n")) {
            if (line.find_first_not_of(" \t") != line.npos) text += fmt::format("    | {}\n", line);
        }
    }
    return visible(text);
}

bool operator_trusts(const json::Array& pins) {
    write_all(STDERR_FILENO, describe_pins(pins));
    ::tcflush(STDIN_FILENO, TCIFLUSH);  // What was typed before the text was shown is no answer to it.
    write_all(STDERR_FILENO, "The agent will take all of this as your own word. Trust it? [y/N] ");
    std::array<char, 256> line{};
    const ssize_t size = ::read(STDIN_FILENO, line.data(), line.size());
    const std::string answer =
        json::fold_case({line.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))});
    return answer == "y\n" || answer == "yes\n";
}

}  // namespace cordon::inspector
