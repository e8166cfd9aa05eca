// How a server is greeted and its tools are listed, as a pure function. The client does what it says.
//
//   idle -> probing -> [racing] -> [initializing -> announcing] -> [opening] -> listing -> idle
//
// One way from idle back to idle is a round. A round for a server that has greeted starts at opening.
#pragma once

#include <string_view>

#include "common/protocol/plan.hpp"

namespace cordon::mcp::greeting {

enum class Phase : std::uint8_t {
    idle,
    probing,       // server/discover is out.
    racing,        // So is initialize: the probe may have been ignored, or the server may only be slow.
    initializing,  // Only initialize is out.
    second_guess,  // The same, but the probe has shown a stateless server, should initialize fail.
    announcing,    // notifications/initialized is on its way.
    opening,       // Waiting to hear of changes, so that none falls between the listing and that.
    listing,
    gone,
};

// Of the last listing. Later values are worse.
enum class Freshness : std::uint8_t { fresh, uncertain, outdated };

struct State {
    Era era = Era::detect;
    bool remote = false;

    Phase phase = Phase::idle;
    std::string_view
        version;  // One of the constants in protocol/mcp.hpp; empty until the server has greeted.
    bool announces_changes = false;
    Freshness freshness = Freshness::uncertain;

    int rounds = 0;     // Finished.
    int greetings = 0;  // Begun in this round.
    int probes = 0;     // Sent in this greeting.
    int pages = 0;      // Asked for in this listing.

    Millis deadline{};            // Of the round.
    std::optional<Millis> go_on;  // When this phase stops waiting for an answer that may never come.
};

enum class Event : std::uint8_t {
    wanted,        // Somebody needs a fresh list.
    new_deadline,  // For the round under way.
    tick,
    // Answers to server/discover.
    discovered,
    revision_refused,
    probe_failed,
    // Answers to initialize.
    initialized,
    initialize_failed,
    announced,
    // Answers to tools/list and prompts/list.
    page,
    last_page,
    list_failed,
    list_malformed,
    // At any time.
    listening,
    deaf,
    list_changed,
    list_uncertain,
    session_lost,
    exited,
};

struct Input {
    Event event;
    Millis now{};
    Millis limit{};                  // With wanted and new_deadline.
    std::string_view version;        // With initialized.
    bool announces_changes = false;  // With discovered and initialized.
    std::string_view trouble;        // With a failure. Fixed text.
};

enum class Action : std::uint8_t { none, discover, initialize, announce, listen, list, list_more, finish };

struct Step {
    State next;
    Action action = Action::none;
    std::string trouble;  // With finish: why the round failed, if it did.
};

[[nodiscard]] Step step(State state, const Input& input);

// Whether a call can go ahead, or fail, without a round first.
[[nodiscard]] bool is_settled(const State& state);
// When `tick` is next due; never, if no round is under way.
[[nodiscard]] std::optional<Millis> next_tick(const State& state);

}  // namespace cordon::mcp::greeting
