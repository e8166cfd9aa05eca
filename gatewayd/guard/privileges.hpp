#pragma once

#include "common/sys/confine.hpp"

namespace cordon::gatewayd {

// Landlock, then the filter. From here on no file can be opened, in the run's folder or elsewhere.
[[nodiscard]] Confined confine_gatewayd();

}  // namespace cordon::gatewayd
