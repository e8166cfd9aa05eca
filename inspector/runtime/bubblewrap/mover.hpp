// Lets the agent rename the project's folders, which an overlay refuses with EXDEV.
//
// The gate stays behind as the agent's parent, with the agent's powers and no more. The kernel tells it of
// each rename. If the overlay would refuse one, it first moves that folder's files into a new folder of the
// same name. The agent's own call then goes ahead, under whatever restrictions the agent has given itself.
#pragma once

namespace cordon::gate {

// Returns only in the process that is to become the agent. The other exits with that one's status.
//
// `in_memory` is the project's path if its layer is in memory, and otherwise empty. When that is full, writes
// fail and files are cut short. The mover then delays a removal, so that the collector sees it full.
void stay_behind_as_mover(const char* in_memory);

}  // namespace cordon::gate
