// Gives a run its workspace and a HOME that outlasts the agent, and the collector that watches them.
#pragma once

#include "inspector/admit/plumbing.hpp"

namespace cordon::inspector {

void add_workspace(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
