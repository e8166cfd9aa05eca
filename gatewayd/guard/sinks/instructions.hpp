// What servers say in their greetings about the use of their tools. It steers a model as a definition does.
#pragma once

#include "common/protocol/plan.hpp"

namespace cordon::gatewayd {

inline constexpr std::size_t max_instructions = 64 << 10;

struct Instructions {
    std::string text;    // Empty unless it may be shown to the agent.
    std::string digest;  // Of what the server gave, which may be nothing.
    // "none", "pinned" or "unpinned"; or why they are withheld: "changed", "too_large", "no_tools",
    // "needs_pin".
    std::string_view status = "none";
};

[[nodiscard]] Instructions judge_instructions(const Plan& plan, std::size_t server, std::string_view given);

}  // namespace cordon::gatewayd
