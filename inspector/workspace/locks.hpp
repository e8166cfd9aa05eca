// Gives the guard the packages that the project's lock files name, as they are before the agent starts.
#pragma once

namespace cordon::inspector {

struct Plumbing;
struct Run;

void add_locks(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
