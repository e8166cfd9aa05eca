// The exporter: for `cordon audit export`, speaks to a telemetry service's courier in the guard's place.
// Holds:          batches of spans, which have no payload, and the socket to that courier.
// If compromised: can say that the service accepted what it did not.
#pragma once

#include <string>
#include <vector>

namespace cordon::gatewayd {

int exporter_main(const std::vector<std::string>& args);

}  // namespace cordon::gatewayd
