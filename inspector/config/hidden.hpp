// Hidden values: `show`, `hide`, `show_label` and `takes` of tools and HTTP sinks, and [hidden].
#pragma once

#include "common/protocol/plan.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {

// After the tools, models and HTTP sinks have been read.
void read_hidden(const Table& root, Plan& plan);

}  // namespace cordon::inspector
