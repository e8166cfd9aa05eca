#include "gatewayd/mcp/greeting.hpp"

#include "common/protocol/mcp.hpp"

namespace cordon::mcp::greeting {
namespace {

// A handshake server on stdio may ignore server/discover. If it was only slow, its answer still counts.
constexpr Millis probe_wait{1000};
// Some servers send nothing on a stream until they have news.
constexpr Millis listen_wait{250};
constexpr int max_pages = 1000;

bool in_round(const State& state) {
    return state.phase != Phase::idle && state.phase != Phase::gone;
}

Step enter(State state, Phase phase, Action action = Action::none) {
    state.phase = phase;
    state.go_on.reset();
    return {state, action};
}

State as_uncertain(State state) {
    state.freshness = std::max(state.freshness, Freshness::uncertain);
    return state;
}

Step finish(State state, std::string_view trouble = {}) {
    ++state.rounds;
    Step done = enter(trouble.empty() ? state : as_uncertain(state), Phase::idle, Action::finish);
    done.trouble = trouble;
    return done;
}

Step probe(State state, Millis now) {
    ++state.probes;
    Step probing = enter(state, Phase::probing, Action::discover);
    if (!state.remote && state.era == Era::detect) probing.next.go_on = now + probe_wait;
    return probing;
}

Step greet(State state, Millis now) {
    ++state.greetings;
    state.probes = 0;
    state.version = {};
    if (state.era == Era::legacy) return enter(state, Phase::initializing, Action::initialize);
    return probe(state, now);
}

Step list(State state) {
    state.freshness = Freshness::fresh;
    state.pages = 1;
    return enter(state, Phase::listing, Action::list);
}

Step listen_then_list(const State& state, Millis now) {
    if (!state.announces_changes) return list(state);
    Step opening = enter(state, Phase::opening, Action::listen);
    opening.next.go_on = now + listen_wait;
    return opening;
}

Step adopt_stateless(State state, Millis now) {
    state.version = modern_version;
    return listen_then_list(state, now);
}

Step begin_round(State state, const Input& input) {
    state.deadline = input.now + input.limit;
    state.greetings = 0;
    return state.version.empty() ? greet(state, input.now) : listen_then_list(state, input.now);
}

Step on_tick(const State& state, Millis now) {
    if (!in_round(state)) return {state};
    if (now >= state.deadline) return finish(state, "it did not answer within limits.greeting");
    if (!state.go_on || now < *state.go_on) return {state};
    return state.phase == Phase::probing ? enter(state, Phase::racing, Action::initialize) : list(state);
}

Step on_probe_answer(State state, const Input& input) {
    if (state.phase != Phase::probing && state.phase != Phase::racing) return {state};
    const bool stateless = input.event == Event::discovered;
    if (stateless) state.announces_changes = input.announces_changes;
    if (state.phase == Phase::racing)
        return enter(state, stateless ? Phase::second_guess : Phase::initializing);
    if (stateless) return adopt_stateless(state, input.now);
    // Behind a balancer, one instance may refuse a revision that the server as a whole offers.
    if (input.event == Event::revision_refused && state.probes == 1) return probe(state, input.now);
    if (state.era == Era::modern) return finish(state, input.trouble);
    return enter(state, Phase::initializing, Action::initialize);
}

Step on_initialized(State state, const Input& input) {
    if (state.phase != Phase::racing && state.phase != Phase::initializing &&
        state.phase != Phase::second_guess)
        return {state};
    const auto* const known = std::ranges::find(legacy_versions, input.version);
    if (known == legacy_versions.end()) return finish(state, "it speaks no MCP revision that Cordon knows");
    state.version = *known;
    state.announces_changes = input.announces_changes;
    return enter(state, Phase::announcing, Action::announce);
}

Step on_initialize_failed(const State& state, const Input& input) {
    // A stateless server that was slow to start may refuse this before it answers the probe.
    if (state.phase == Phase::racing) return enter(state, Phase::probing);
    if (state.phase == Phase::second_guess) return adopt_stateless(state, input.now);
    if (state.phase == Phase::initializing) return finish(state, input.trouble);
    return {state};
}

Step on_list_answer(State state, const Input& input) {
    if (state.phase != Phase::listing) return {state};
    if (input.event == Event::list_failed) {
        // A stateless server has no session to lose, but may have come back as an older one.
        const bool restarted = state.version.empty() || (state.remote && state.version == modern_version);
        return restarted && state.greetings == 0 ? greet(state, input.now) : finish(state, input.trouble);
    }
    if (input.event == Event::list_malformed || state.pages > max_pages)
        return finish(state, "its tool list is malformed or endless");
    if (input.event == Event::page) {
        ++state.pages;
        return {state, Action::list_more};
    }
    // Calls must not go on a list that the server has already outdated. None waits for the first round.
    if (state.freshness == Freshness::outdated && state.rounds > 0) return listen_then_list(state, input.now);
    return finish(state);
}

Step on_stream_news(const State& state, Event event) {
    // A listing that did not wait for this may have been outdated unheard.
    if (state.phase != Phase::opening) return {as_uncertain(state)};
    Step listing = list(state);
    // A server whose list changes, and which cannot say when, is asked before every call.
    if (event == Event::deaf) listing.next = as_uncertain(listing.next);
    return listing;
}

Step on_exit(const State& state, std::string_view trouble) {
    Step last = in_round(state) ? finish(state, trouble) : Step{state};
    if (state.phase == Phase::probing && state.era == Era::detect)
        last.trouble += "; if server/discover made it fail, set mcp = \"legacy\"";
    last.next.phase = Phase::gone;
    last.next.version = {};
    return last;
}

}  // namespace

Step step(State state, const Input& input) {
    if (state.phase == Phase::gone) return {state};
    switch (input.event) {
        case Event::wanted:
            return in_round(state) || is_settled(state) ? Step{state} : begin_round(state, input);
        case Event::new_deadline: state.deadline = input.now + input.limit; return {state};
        case Event::tick: return on_tick(state, input.now);
        case Event::discovered:
        case Event::revision_refused:
        case Event::probe_failed: return on_probe_answer(state, input);
        case Event::initialized: return on_initialized(state, input);
        case Event::initialize_failed: return on_initialize_failed(state, input);
        case Event::announced:
            return state.phase == Phase::announcing ? listen_then_list(state, input.now) : Step{state};
        case Event::page:
        case Event::last_page:
        case Event::list_failed:
        case Event::list_malformed: return on_list_answer(state, input);
        case Event::listening:
        case Event::deaf: return on_stream_news(state, input.event);
        case Event::list_changed: state.freshness = Freshness::outdated; return {state};
        case Event::list_uncertain: return {as_uncertain(state)};
        // The next call greets and lists again. The call that failed is never sent twice.
        case Event::session_lost: state.version = {}; return {state};
        case Event::exited: return on_exit(state, input.trouble);
    }
    return {state};
}

bool is_settled(const State& state) {
    if (state.phase == Phase::gone) return true;
    return state.phase == Phase::idle && !state.version.empty() && state.freshness == Freshness::fresh;
}

std::optional<Millis> next_tick(const State& state) {
    if (!in_round(state)) return std::nullopt;
    return std::min(state.deadline, state.go_on.value_or(state.deadline));
}

}  // namespace cordon::mcp::greeting
