// Makes the URL of each HTTP sink lead to the bridge, inside the agent's sandbox.
#pragma once

namespace cordon::inspector {

struct Plumbing;
struct Run;

void add_addresses(Run& run, Plumbing& plumbing);

}  // namespace cordon::inspector
