// What the operator is shown as it happens: [terminal] and [ports].
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// After the agent, the sandbox and the sinks have been read.
void read_terminal(const Table& root, Config& config);
void read_ports(const Table& root, Plan& plan);

void use_shell(const Table& root, Config& config);

}  // namespace cordon::inspector
