// Gives the guard the leads in the project's lock files, as they are before the agent starts.
#pragma once

namespace cordon::inspector {

struct Plumbing;
struct Run;

void add_locks(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
