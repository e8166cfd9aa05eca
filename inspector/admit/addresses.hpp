// Makes the URL of each HTTP sink lead to the bridge, inside the agent's sandbox.
#pragma once

namespace cordon::inspector {

class Launch;

void add_addresses(Launch& run);

}  // namespace cordon::inspector
