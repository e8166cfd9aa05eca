// What a helper role tells the inspector, once, before it meets an untrusted byte.
#pragma once

#include <climits>

#include "common/protocol/control.hpp"
#include "common/sys/confine.hpp"
#include "common/sys/fd.hpp"

namespace cordon {

// Admission waits for this, and then checks it in /proc. The filter must allow the write.
inline void report_confined(const Confined& /*proof*/) {
    send_byte(helper_slot::report, signal_byte::ready);
}

// For a helper that cannot start. The operator sees the message, so it must hold no key.
// Returns the exit code.
inline int report_failure(Ending why, std::string_view message) {
    // One write that a pipe never splits.
    write_all(helper_slot::report, static_cast<char>(why) + std::string(message.substr(0, PIPE_BUF - 1)));
    return info(why).exit_code;
}

}  // namespace cordon
