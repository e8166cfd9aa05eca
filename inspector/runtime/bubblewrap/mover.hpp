// Lets the agent rename the project's folders, which an overlay refuses with EXDEV.
//
// The gate stays behind as the agent's parent, with the agent's powers and no more. The kernel tells it of
// each rename. If the overlay would refuse one, it first moves that folder's files into a new folder of the
// same name. The agent's own call then goes ahead, under whatever restrictions the agent has given itself.
#pragma once

namespace cordon::gate {

// Returns only in the process that is to become the agent. The other exits with that one's status.
void stay_behind_as_mover();

}  // namespace cordon::gate
