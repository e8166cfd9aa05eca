// Gives a run its workspace and a HOME that outlasts the agent, and the collector that watches them.
#pragma once

#include "inspector/admit/launch.hpp"

namespace cordon::inspector {

void add_workspace(Launch& run);

}  // namespace cordon::inspector
