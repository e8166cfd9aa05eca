#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// [http.*], and the variables that tell the agent where they are. It comes after the other sinks.
void read_http_sinks(const Table& root, Config& config);

}  // namespace cordon::inspector
