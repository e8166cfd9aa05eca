// What the guard knows of the hidden values in one request.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "gatewayd/guard/reason.hpp"

namespace cordon::gatewayd::hidden {

struct Carried {
    // Those that held a handle: Cedar's context.hidden. The agent chose these names, so they are payload.
    std::set<std::string> arguments;
    std::set<std::string> untrusted_sinks;  // The untrusted sinks that the values came from.
    bool misplaced = false;                 // One stood in an argument that `takes` does not list.
    std::optional<Refusal> flaw;            // One could not be replaced.
    std::uint64_t bits = 0;                 // What the choices of an `ask` cost.
    bool answers_guard = false;  // The response goes to the guard alone, so the run learns nothing.
};

// Ends the detail of the first row of a call that carried any. The audit has nothing else of them.
inline constexpr std::string_view audit_mark = "hidden values";

// Why such a call waits for an approver.
inline constexpr std::string_view misplaced_words =
    "a hidden value is in an argument that `takes` does not list";

[[nodiscard]] inline std::string marked(std::string detail, const Carried& carried) {
    if (carried.arguments.empty()) return detail;
    return detail.append(detail.empty() ? "" : "; ").append(audit_mark);
}

}  // namespace cordon::gatewayd::hidden
