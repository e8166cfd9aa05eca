// A relay for each server that has `network = ["host:port", …]`.
#pragma once

namespace cordon::inspector {

class Dialer;
struct Plumbing;
struct Run;

void add_relays(Run& run, Plumbing& plumbing, Dialer& dialer);

}  // namespace cordon::inspector
