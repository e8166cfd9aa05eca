#include "gatewayd/mcp/greeting.hpp"

#include <doctest/doctest.h>

#include <random>

#include "common/protocol/mcp.hpp"

namespace cordon::mcp::greeting {
namespace {

using enum Event;
using Actions = std::vector<Action>;

struct Script {
    State state;
    Millis clock{};
    bool announces_changes = false;
    std::string trouble;

    Action feed(Event event) {
        const Step taken =
            step(state, {event, clock, Millis(20'000), "2025-06-18", announces_changes, "failed"});
        state = taken.next;
        trouble = taken.trouble;
        return taken.action;
    }

    // A tick comes when it is due.
    Actions play(std::initializer_list<Event> events) {
        Actions actions;
        for (const Event event : events) {
            if (event == tick) clock = next_tick(state).value_or(clock);
            actions.push_back(feed(event));
        }
        return actions;
    }
};

TEST_CASE("a server that refuses the probe is initialized, and listed page by page") {
    Script script;
    CHECK(script.play({wanted, probe_failed, initialized, announced, page, last_page, wanted}) ==
          Actions{Action::discover, Action::initialize, Action::announce, Action::list, Action::list_more,
                  Action::finish, Action::none});
    CHECK(is_settled(script.state));
    CHECK(script.state.version == "2025-06-18");
}

TEST_CASE("a slow stateless server is found whichever answer comes first") {
    for (const auto& [first, second] :
         {std::pair{discovered, initialize_failed}, {initialize_failed, discovered}}) {
        Script script;
        CHECK(script.play({wanted, tick, first, second}) ==
              Actions{Action::discover, Action::initialize, Action::none, Action::list});
        CHECK(script.state.version == modern_version);
    }
}

TEST_CASE("a list that changed while it was read is read again, after the first round") {
    Script script{.announces_changes = true};
    CHECK(script.play({wanted, discovered, listening, list_changed, last_page}).back() == Action::finish);
    CHECK_FALSE(is_settled(script.state));
    CHECK(script.play({wanted, listening, list_changed, last_page}).back() == Action::listen);
    CHECK(script.play({listening, last_page}).back() == Action::finish);
    CHECK(is_settled(script.state));
}

TEST_CASE("a lost session is greeted again once in a round") {
    Script script{.state = {.era = Era::legacy, .remote = true}};
    script.play({wanted, initialized, announced, last_page, list_uncertain});
    CHECK(script.play({wanted, session_lost, list_failed}).back() == Action::initialize);
    CHECK(script.play({initialized, announced, session_lost, list_failed}).back() == Action::finish);
    CHECK(script.trouble == "failed");
}

TEST_CASE("whatever a server does, each round ends once, and by its deadline") {
    std::mt19937 random(1);
    for (int run = 0; run < 3000; ++run) {
        Script script{.state = {.era = static_cast<Era>(run % 3), .remote = run % 2 == 0},
                      .announces_changes = run % 5 < 2};
        int open_rounds = 0;
        for (int i = 0; i < 40; ++i) {
            const auto event = static_cast<Event>(random() % (static_cast<unsigned>(exited) + 1));
            if (event == wanted && !is_settled(script.state)) open_rounds = 1;
            script.clock += Millis(random() % 700);
            if (script.feed(event) == Action::finish) --open_rounds;
            REQUIRE(open_rounds == (next_tick(script.state) ? 1 : 0));
        }
        script.clock = script.state.deadline;
        REQUIRE((script.feed(tick) == Action::finish) == (open_rounds == 1));
    }
}

}  // namespace
}  // namespace cordon::mcp::greeting
