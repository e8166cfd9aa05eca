// protocol = "terminal", and `cordon shell`, which makes any configuration such a one.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// After the agent, the sandbox and the sinks have been read.
void read_terminal(const Table& root, Config& config);

void use_shell(const Table& root, Config& config);

}  // namespace cordon::inspector
