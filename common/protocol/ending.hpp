// Every way in which a run can end. The first cause wins.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cordon {

enum class Ending : std::uint8_t {
    running,
    completed,
    bad_configuration,
    bad_input,
    refused,
    // What the bridge may report: from here to `watcher_lost`.
    agent_exited,
    bad_frame,
    unknown_operation,
    frame_limit,
    output_limit,
    stderr_limit,
    call_limit,
    gateway_lost,
    gateway_silent,
    runtime_lost,
    watcher_lost,
    agent_failed,
    memory_limit,
    deadline,
    result_denied,
    bridge_lost,
    lease_expired,
    inspector_lost,
    bad_message,
    output_failed,
    unsafe_core_pattern,
    stopped,
    helper_lost,
    gateway_memory,
    audit_failed,
    report_failed,
    terminal_denied,
    terminal_lost,
    changes_denied,
    changes_incomplete,
    changes_lost,
    workspace_full,
    server_killed,
    internal_error,
    cleanup_failed,
};

struct EndingInfo {
    std::string_view word;
    int exit_code;
    std::string_view advice;
};

inline constexpr std::array<EndingInfo, static_cast<int>(Ending::cleanup_failed) + 1> endings{{
    {"running", 5, ""},
    {"completed", 0, ""},
    {"bad_configuration", 2, ""},
    {"bad_input", 2, ""},
    {"refused", 3, ""},
    {"agent_exited", 4, "the agent ended, and its exit status is unknown"},
    {"bad_frame", 4,
     "each stdout line must be one JSON object with exactly \"operation\" and \"arguments\"; log to stderr, "
     "or set agent.protocol = \"text\""},
    {"unknown_operation", 4,
     "the agent named an operation that is not configured; add its [tools] entry, or [result]"},
    {"frame_limit", 4, "the agent wrote a line longer than limits.frame; raise it if that was meant"},
    {"output_limit", 4, "the agent wrote more than limits.output; raise it if that was meant"},
    {"stderr_limit", 4, "the agent wrote more than limits.stderr; raise it if that was meant"},
    {"call_limit", 4, "the agent made more calls than limits.calls; raise it if that was meant"},
    {"gateway_lost", 5, "cordon-gatewayd died; look for a kill or an out-of-memory event in the host's log"},
    {"gateway_silent", 5, "cordon-gatewayd was silent for 2 s; look for a paused process or a stalled disk"},
    {"runtime_lost", 5,
     "the stream from the container, or its exit status, was lost; check Docker, then run `cordon reap`"},
    {"watcher_lost", 5, "cordon-watcher died or stopped answering; look for a killed or paused process"},
    {"agent_failed", 4, ""},
    {"memory_limit", 4, "the agent used more than limits.memory; raise it if that was meant"},
    {"deadline", 4, "the run took longer than limits.duration; raise it if that was meant"},
    {"result_denied", 4, "the agent's output was not released; see why with `cordon audit show`"},
    {"bridge_lost", 5, "cordon-bridge died; look for a kill or an out-of-memory event in the host's log"},
    {"lease_expired", 5, "cordon-bridge was silent for 2 s; look for a paused process or an overloaded host"},
    {"inspector_lost", 5, "cordon-inspector died; run `cordon reap`"},
    {"bad_message", 5, "cordon-bridge broke its protocol; please report this"},
    {"output_failed", 5, "stdout was closed or full before the result was written; check what reads it"},
    {"unsafe_core_pattern", 5, "kernel.core_pattern turned unsafe during the run; see `cordon check`"},
    {"stopped", 5, "the run was stopped by a signal"},
    {"helper_lost", 5, "a helper process died; look for a kill or an out-of-memory event in the host's log"},
    {"gateway_memory", 5,
     "Cordon's own processes used more memory than limits.frame and limits.input allow them; please report "
     "this"},
    {"audit_failed", 5, "the audit could not be written"},
    {"report_failed", 5, "the report or the receipt could not be written; check the disk that holds it"},
    {"terminal_denied", 4, "the agent's screen was not released; see why with `cordon audit show`"},
    {"terminal_lost", 5, "the terminal was closed"},
    {"changes_denied", 4, "the changed files or HOME were not released; see why with `cordon audit show`"},
    {"changes_incomplete", 4, "some files could not be saved; `cordon diff` names them"},
    {"changes_lost", 5,
     "the changed files or HOME could not be collected or stored; check the state folder's free space"},
    {"workspace_full", 4,
     "the agent's files passed workspace.size, or filled the state folder's disk; make room, then go on with "
     "--resume"},
    {"server_killed", 5,
     "a server heeded neither the end of its input nor SIGTERM, and may not have saved its work; `cordon "
     "audit show` names it"},
    {"internal_error", 5, "cordon-inspector met an error that it does not expect; please report this"},
    {"cleanup_failed", 6, "a process, container or cgroup is not confirmed gone; run `cordon reap`"},
}};

constexpr const EndingInfo& info(Ending ending) {
    return endings.at(static_cast<std::size_t>(ending));
}

constexpr bool is_ending(int number) {
    return number > 0 && number < static_cast<int>(endings.size());
}

// The bridge is trusted no more than the agent: it can end a run, but never as a success.
constexpr Ending claimed_by_bridge(int number) {
    const bool allowed =
        number >= static_cast<int>(Ending::agent_exited) && number <= static_cast<int>(Ending::watcher_lost);
    return allowed ? static_cast<Ending>(number) : Ending::bridge_lost;
}

}  // namespace cordon
