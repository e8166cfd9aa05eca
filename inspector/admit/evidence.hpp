#pragma once

namespace cordon::inspector {

class Launch;

// Gives the guard what it needs for the run's record: the facts of what runs, and the transcript's file.
void add_evidence(Launch& run);

}  // namespace cordon::inspector
