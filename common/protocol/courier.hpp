// The descriptors with which the inspector starts a courier and the dialer.
#pragma once

#include <cstdint>

#include "common/protocol/control.hpp"

namespace cordon {

namespace courier_slot {
// The plan has one endpoint and nothing else. The keeper is there if one of its secrets is `kept`.
enum : int { plan = helper_slot::first_free, guard, dialer, keeper };
// In a run, a file that holds one KeyVerdict, which the inspector reads as the run ends.
inline constexpr int verdict = 1;
}  // namespace courier_slot
namespace dialer_slot {
enum : int { first_channel = helper_slot::first_free };  // One for each "host:port" among its arguments.
}

// What the endpoint makes of the key. The operator is told the last one when the run has ended.
enum class KeyVerdict : std::uint8_t { accepted, refused, lacks_scope };

}  // namespace cordon
