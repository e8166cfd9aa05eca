// The host uid and gid of the agent in a run that root starts. The kernel counts inotify instances, pipes and
// timers by uid, so runs that shared one could starve each other, and signal through those counts.
#pragma once

#include "common/sys/fd.hpp"

namespace cordon::inspector {

struct Identity {
    uid_t uid = 0;
    Fd claim;  // If set, the uid is this run's for as long as it is open.
};

// One that no other live run has.
[[nodiscard]] Identity claim_agent_identity();

// Under root, refuses a user namespace that lacks the uids of Cordon's own processes.
void check_uids();

}  // namespace cordon::inspector
