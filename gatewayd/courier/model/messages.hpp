// What the guard and a courier tell each other of a call to a model, beside the request and the response.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/protocol/api.hpp"

namespace cordon::courier {

// How to read the reply.
struct ModelReading {
    std::uint64_t limit = 0;  // Of a whole reply, and of one event.
    Dialect dialect{};
    bool wants_stream = false;
    bool hides_usage = false;  // The event that holds only token counts is not for the agent.
    std::array<std::uint8_t, 5> zero{};
};

enum class ReplyState : std::uint8_t {
    open,
    complete,
    error_status,
    error_in_success,
    error_event,
    not_json,
    bad_event,
    ended_early,
    too_large,
};

struct ReplyStateInfo {
    bool
        has_ending;  // The content ends in the provider's own last word. If not, the guard supplies an error.
    std::string_view trouble;
};

inline constexpr std::array<ReplyStateInfo, static_cast<int>(ReplyState::too_large) + 1> reply_states{{
    {false, ""},
    {true, ""},
    {true, ""},
    {true, "HTTP 200 with an error"},
    {true, "error event"},
    {false, "its answer is not a JSON object"},
    {false, "an event is not a JSON object"},
    {false, "its stream ended early"},
    {false, ""},
}};

constexpr const ReplyStateInfo& info(ReplyState state) {
    return reply_states.at(static_cast<std::size_t>(state));
}

// Each count is at most this, so a run's total cannot overflow.
inline constexpr std::uint32_t max_tokens = 1'000'000'000;

// What the courier has read so far. It comes before the content that it speaks of.
struct ModelReport {
    std::uint32_t input = 0, output = 0;  // Cached tokens count as input.
    std::uint8_t counted = 0;             // 1 once the provider has given a count.
    ReplyState state = ReplyState::open;
    std::uint16_t zero = 0;

    bool operator==(const ModelReport&) const = default;
};

template <class Message>
std::string_view bytes_of(const Message& message) {
    return {reinterpret_cast<const char*>(&message), sizeof message};
}

}  // namespace cordon::courier
