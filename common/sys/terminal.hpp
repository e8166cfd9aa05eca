// Giving the operator's terminal back. Both the screen and the inspector do it, since either may be killed.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "common/sys/fd.hpp"
#include "common/sys/filter.hpp"

namespace cordon {

// Undoes every mode that the screen's filter lets an agent set. It is harmless where none was set.
inline constexpr std::string_view terminal_reset =
    "\x1b[?2026l"             // An update that was held back.
    "\x1b[<99u"               // Key encodings, which each of the two screens keeps for itself.
    "\x1b[?1049h\x1b[?1049l"  // Entered first, or leaving would move the cursor to an older place.
    "\x1b[<99u\x1b[>4m\x1b[?1l\x1b>"
    "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l"  // The mouse.
    "\x1b[?1004l\x1b[?2004l"                        // Reports of focus and of pasting.
    "\x1b[0m\x1b(B\x1b)B\x0f"                       // Colours and character sets.
    "\x1b[4l\x1b[?7h"                               // Insertion and wrapping.
    "\x1b[?12l\x1b[0 q\x1b[?25h"                    // The cursor's looks.
    "\x1b\x37\x1b[r\x1b\x38";                       // The scrolling region, with the cursor kept.

// Unread input is discarded: it was meant for the agent, or answers its queries, and must not reach a shell.
inline void restore_terminal(int fd, const termios& settings) {
    write_all(fd, terminal_reset);
    ::tcsetattr(fd, TCSANOW, &settings);
    ::tcflush(fd, TCIFLUSH);
}

// What tcgetattr, tcsetattr with TCSANOW and tcflush come to.
constexpr std::array<Rule, 3> terminal_settings_rules(int fd) {
    return {allow(SCMP_SYS(ioctl)).on(fd).arg(1, TCGETS), allow(SCMP_SYS(ioctl)).on(fd).arg(1, TCSETS),
            allow(SCMP_SYS(ioctl)).on(fd).arg(1, TCFLSH)};
}

}  // namespace cordon
