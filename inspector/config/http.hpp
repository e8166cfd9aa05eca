#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// [http.*], and the variables that tell the agent where they are. It comes after the other sinks.
// In the sandbox: the certificate authority behind every https sink's URL there.
inline constexpr const char* authority_path = "/.cordon/ca.pem";

void read_http_sinks(const Table& root, Config& config);

}  // namespace cordon::inspector
