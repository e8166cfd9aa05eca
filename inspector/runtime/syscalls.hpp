#pragma once

#include <cerrno>
#include <vector>

#include "common/sys/filter.hpp"

namespace cordon::inspector {

// The filter of the agent and the servers, on both runtimes. Any other call fails with ENOSYS,
// which programs take for an older kernel.
[[nodiscard]] std::vector<Rule> sandbox_rules();

// The kernel counts a process's filters but does not show them. No kernel and no other filter gives this
// answer, so the gate asks for it.
inline constexpr int signature_error = EDOTDOT;
inline constexpr Rule signature = answer(SCMP_SYS(nfsservctl), signature_error);

// What one sandbox must lose besides, because of what it is granted.
struct Narrowing {
    bool no_unix_sockets = false;  // It could see the host's.
    bool no_set_id = false;        // It makes files as another user.
    bool no_allocation = false;    // It writes to the host's disk, and its size is measured, not held.
    bool no_file_watches = false;  // It shares device nodes, whose events would tell of others' use.
};

// For a second filter, which allows every call that it does not name.
[[nodiscard]] std::vector<Rule> narrowing_rules(const Narrowing& narrowing);

}  // namespace cordon::inspector
