// What the inspector gives the bridge, in a run with HTTP sinks, so that each is served at its own URL.
#pragma once

#include <array>
#include <cstdint>

#include "common/protocol/control.hpp"

namespace cordon::addresses {

// Every name leads here, inside the sandbox. A request's Host header then tells which one was meant.
inline constexpr std::array<std::uint8_t, 4> of_every_name{127, 99, 0, 1};

namespace slot {
enum : int {
    urls = bridge_slot::end,  // A file with the URL of each sink on a line, in the plan's order.
    key,                      // These two are PEM files of the authority that only this sandbox trusts.
    certificate,
    resolver,        // A UDP socket on the sandbox's port 53.
    first_listener,  // Listening sockets, up to the first slot that is closed.
};
}

// `cordon-bridge authority` writes to these.
namespace authority_slot {
enum : int { key = 3, certificate };
}

}  // namespace cordon::addresses
