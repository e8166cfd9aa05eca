// The descriptors with which the inspector starts a courier and the dialer.
#pragma once

#include "common/protocol/control.hpp"

namespace cordon {

namespace courier_slot {
// The plan has one endpoint and nothing else. The keeper is there if one of its secrets is `kept`.
enum : int { plan = helper_slot::first_free, guard, dialer, keeper };
}  // namespace courier_slot
namespace dialer_slot {
enum : int { first_channel = helper_slot::first_free };  // One for each "host:port" among its arguments.
}

}  // namespace cordon
