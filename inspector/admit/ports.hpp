// [ports]: listeners on the host's loopback, and the two processes that join them to the agent's servers.
#pragma once

namespace cordon::inspector {

class Launch;

void add_ports(Launch& run);

}  // namespace cordon::inspector
