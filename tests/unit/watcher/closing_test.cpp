#include "common/protocol/closing.hpp"

#include <doctest/doctest.h>

using namespace cordon;

namespace {

bool is_failure(Ending ending) {
    return ending != Ending::running && ending != Ending::completed && ending != Ending::agent_exited;
}

}  // namespace

TEST_CASE("of any two endings, the first failure prevails") {
    for (std::size_t i = 0; i < endings.size(); ++i) {
        for (std::size_t j = 0; j < endings.size(); ++j) {
            const auto first = static_cast<Ending>(i);
            const auto later = static_cast<Ending>(j);
            const Ending both = prevailing(first, later);
            INFO(info(first).word, " then ", info(later).word);
            CHECK((both == first || both == later));
            if (is_failure(first)) CHECK(both == first);
            if (!is_failure(first) && is_failure(later)) CHECK(both == later);
        }
    }
    CHECK(prevailing(Ending::agent_exited, Ending::completed) == Ending::completed);
    CHECK(prevailing(Ending::completed, Ending::agent_exited) == Ending::completed);
}

TEST_CASE("no byte from another process is a success") {
    for (int heard = no_more_bytes; heard <= 255; ++heard) {
        const Ending cause = cause_in(heard, Ending::gateway_lost);
        CHECK(info(cause).exit_code != 0);
        CHECK((cause == Ending::running) == (heard == no_byte_yet));
    }
}

TEST_CASE("no failure of supervision is orderly") {
    for (const Ending fault :
         {Ending::gateway_lost, Ending::gateway_silent, Ending::runtime_lost, Ending::watcher_lost,
          Ending::bridge_lost, Ending::lease_expired, Ending::inspector_lost, Ending::bad_message,
          Ending::unsafe_core_pattern, Ending::helper_lost, Ending::internal_error}) {
        CHECK_FALSE(is_orderly(fault));
        CHECK(guard_grace(fault, closing_term(true)) <= closing_grace);
    }
}
