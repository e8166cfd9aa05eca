// A relay for each server that has `network = ["host:port", …]`.
#pragma once

namespace cordon::inspector {

class Dialer;
class Launch;

void add_relays(Launch& run, Dialer& dialer);

}  // namespace cordon::inspector
