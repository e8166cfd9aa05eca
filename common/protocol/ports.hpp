// Forwarded ports. A browser's connection passes three processes:
//
//     browser ⇄ outer end ⇄ guard ⇄ inner end ⇄ the agent's server
//
// The inner end is in the sandbox's network, and counts as the agent. Both links carry these messages.
#pragma once

#include <cstdint>

#include "common/protocol/terminal.hpp"

namespace cordon::ports {

enum class Kind : std::uint32_t {
    open,  // Inwards only. A std::uint16_t: the port.
    more,  // One `data` may come. So each connection has one piece under way in each direction.
    data,
    close,  // To the outer end it has the guard's fixed word for a refusal, or nothing.
};

struct Header {
    Kind kind;
    std::uint32_t id;  // The connection, as the outer end has numbered it.
    std::uint32_t size;
};

inline constexpr std::size_t max_ports = 16, max_open = 256, max_piece = 64 << 10;
// In one run. It bounds the rows that a page's script can add to the audit.
inline constexpr std::uint64_t max_connections = 1'000'000;

namespace slot {
inline constexpr int guard = helper_slot::first_free;
inline constexpr int network = guard + 1;         // The inner end's: the sandbox's network namespace.
inline constexpr int first_listener = guard + 1;  // The outer end's: one for each of its arguments.
}  // namespace slot
inline constexpr int guards_outer_slot = terminal::guards_panel_slot + 1;
inline constexpr int guards_inner_slot = terminal::guards_panel_slot + 2;

}  // namespace cordon::ports
