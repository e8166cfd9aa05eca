// [ports]: listeners on the host's loopback, and the two processes that join them to the agent's servers.
#pragma once

namespace cordon::inspector {

struct Plumbing;
struct Run;

void add_ports(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
