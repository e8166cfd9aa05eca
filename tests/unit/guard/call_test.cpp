#include <doctest/doctest.h>

#include "gatewayd/guard/call_state.hpp"
#include "gatewayd/guard/totals.hpp"

using namespace cordon::gatewayd;

TEST_CASE("a call is dispatched only straight from its checks, and never twice") {
    for (int from = 0; from <= static_cast<int>(CallState::ended); ++from) {
        for (int happens = 0; happens <= static_cast<int>(CallEvent::settle); ++happens) {
            const auto state = static_cast<CallState>(from);
            const auto event = static_cast<CallEvent>(happens);
            const auto next = step(state, event);
            const bool is_out = state == CallState::dispatched || state == CallState::streaming;
            CHECK((next == CallState::dispatched) ==
                  (state == CallState::judging && event == CallEvent::dispatch));
            if (event == CallEvent::approve) CHECK(next.has_value() == (state == CallState::waiting));
            if (event == CallEvent::deny) CHECK(next.has_value() == (!is_out && state != CallState::ended));
            if (is_out && next) CHECK(*next > state);
            if (state == CallState::ended) CHECK(!next);
        }
    }
}

TEST_CASE("an amount is exact to four places, and rounded up beyond them") {
    CHECK(read_amount("19.99") == 199'900);
    CHECK(read_amount("0") == 0);
    CHECK(read_amount("100") == 1'000'000);
    CHECK(read_amount("1e2") == 1'000'000);
    CHECK(read_amount("1999E-2") == 199'900);
    CHECK(read_amount("0.1999e+2") == 199'900);
    CHECK(read_amount("0.30000000000000004") == 3001);
    CHECK(read_amount("1e-100") == 1);
    CHECK(read_amount("922337203685477.5807") == INT64_MAX);
    for (const char* refused : {"", "-1", "-0.01", "1e400", "1e15", "922337203685477.58071"}) {
        CHECK_MESSAGE(!read_amount(refused), refused);
    }
}

TEST_CASE("a total takes one spelling of a number, and does not overflow") {
    CHECK(add_amounts({{"a", 1}}, {"a"}, R"({"a":2,"b":[3]})").value() == Totals{{"a", 20'001}});
    for (const char* refused :
         {"{}", R"({"a":"2"})", R"({"a":null})", R"({"a":1,"A":900})", R"({"a":[1]})", "a"}) {
        CHECK_MESSAGE(!add_amounts({}, {"a"}, refused), refused);
    }
    CHECK(!add_amounts({{"a", INT64_MAX}}, {"a"}, R"({"a":1})"));
}
