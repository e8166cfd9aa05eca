// What a run may have beyond the four processes and its sandboxes.
#pragma once

#include "inspector/admit/plumbing.hpp"

namespace cordon::inspector {

void add_features(Run& run, Plumbing& plumbing, const Parts& parts);

// The parts of a run that will be admitted. A rehearsal plugs in others.
[[nodiscard]] Parts real_parts();

}  // namespace cordon::inspector
