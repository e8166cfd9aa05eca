// The descriptors of the replay role. `rows` carries what `cordon audit show --json` prints, one run after
// another.
#pragma once

namespace cordon::replay_slot {
enum : int { plan = 3, rows };
}
