// How a run ends. The inspector, the watcher and the guard all follow this page.
//
// 1. Whoever learns of a cause tells the other two, before any death that would follow from it.
// 2. The inspector and the watcher each kill the agent and the bridge, at once.
// 3. After a fault they kill the servers too. After an orderly ending the servers may save, and the agent's
//    files are collected, until `closing_term` is over.
// 4. The guard writes the ending's row and exits. Whatever is left is killed.
// 5. The report takes its ending from that row.
#pragma once

#include "common/protocol/control.hpp"

namespace cordon {

// How long a runtime may take to give the dead agent's exit status.
inline constexpr Millis status_timeout{5000};
// MCP's shutdown order, counted from the closing of a server's stdin.
inline constexpr Millis terminate_servers_after{2000};
inline constexpr Millis kill_servers_after{5000};
// For a helper that has work left when the guard has gone.
inline constexpr Millis lingering_term{500};

// How long an orderly ending may take, counted from its cause.
constexpr Millis closing_term(bool collects_files) {
    return Millis(collects_files ? 60'000 : 15'000);
}

// Whether all of Cordon's own processes still work after this cause. Any other cause is called a fault.
constexpr bool is_orderly(Ending cause) {
    switch (cause) {
        case Ending::completed:
        case Ending::agent_exited:
        case Ending::agent_failed:
        case Ending::bad_frame:
        case Ending::unknown_operation:
        case Ending::frame_limit:
        case Ending::output_limit:
        case Ending::stderr_limit:
        case Ending::call_limit:
        case Ending::memory_limit:
        case Ending::deadline:
        case Ending::result_denied:
        case Ending::output_failed:
        case Ending::terminal_denied:
        case Ending::terminal_lost:
        case Ending::audit_failed:
        case Ending::workspace_full:
        case Ending::stopped: return true;
        default: return false;
    }
}

// How long the guard may outlive the cause.
constexpr Millis guard_grace(Ending cause, Millis term) {
    if (is_orderly(cause)) return term;
    return cause == Ending::gateway_silent ? Millis(0) : closing_grace;
}

// Which of two endings the run gets. The first failure wins. `agent_exited` stands only until the agent's
// status is known, and `completed` gives way to any later failure.
constexpr Ending prevailing(Ending first, Ending later) {
    if (first == Ending::running) return later;
    if (later == Ending::running || later == Ending::agent_exited) return first;
    return first == Ending::agent_exited || first == Ending::completed ? later : first;
}

// What one supervisor makes of a byte from another process, or of its EOF. Only the agent's exit status
// makes a run a success.
constexpr Ending cause_in(int heard, Ending if_lost) {
    if (heard == no_byte_yet) return Ending::running;
    const bool named = is_ending(heard) && heard != static_cast<int>(Ending::completed);
    return named ? static_cast<Ending>(heard) : if_lost;
}

}  // namespace cordon
