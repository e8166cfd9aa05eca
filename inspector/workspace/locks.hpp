// Gives the guard the leads in the project's lock files, as they are before the agent starts.
#pragma once

namespace cordon::inspector {

class Launch;

void add_locks(Launch& run);

}  // namespace cordon::inspector
