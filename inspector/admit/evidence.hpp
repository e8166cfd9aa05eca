#pragma once

namespace cordon::inspector {

struct Plumbing;
struct Run;

// Gives the guard what it needs for the run's record: the facts of what runs, and the transcript's file.
void add_evidence(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
