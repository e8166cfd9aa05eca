// The life of a call as a pure function, so that tests can walk every case.
#pragma once

#include <cstdint>
#include <optional>

namespace cordon::gatewayd {

enum class CallState : std::uint8_t {
    judging,     // The checks run. The sink has seen nothing.
    preparing,   // Waits for the catalog or for the end of a pause, and is then judged again.
    waiting,     // Waits for an approver, and is then judged again.
    dispatched,  // Its intent is in the audit.
    streaming,   // A part of its response has been released.
    ended,
};

enum class CallEvent : std::uint8_t { prepare, prepared, ask, approve, deny, dispatch, open_stream, settle };

// Nothing if the event cannot happen in that state, as with a second approval or an answer after the end.
// The only way to `dispatched` is from `judging`, so no wait can come between the checks and the dispatch.
[[nodiscard]] constexpr std::optional<CallState> step(CallState state, CallEvent event) {
    struct Transition {
        CallState from;
        CallEvent event;
        CallState to;
    };
    constexpr Transition table[] = {
        {CallState::judging, CallEvent::prepare, CallState::preparing},
        {CallState::judging, CallEvent::ask, CallState::waiting},
        {CallState::judging, CallEvent::deny, CallState::ended},
        {CallState::judging, CallEvent::dispatch, CallState::dispatched},
        {CallState::preparing, CallEvent::prepared, CallState::judging},
        {CallState::preparing, CallEvent::deny, CallState::ended},
        {CallState::waiting, CallEvent::approve, CallState::judging},
        {CallState::waiting, CallEvent::deny, CallState::ended},
        {CallState::dispatched, CallEvent::open_stream, CallState::streaming},
        {CallState::dispatched, CallEvent::settle, CallState::ended},
        {CallState::streaming, CallEvent::settle, CallState::ended},
    };
    for (const Transition& row : table) {
        if (row.from == state && row.event == event) return row.to;
    }
    return std::nullopt;
}

}  // namespace cordon::gatewayd
