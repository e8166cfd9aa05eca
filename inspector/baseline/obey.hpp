#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// Names the run's account, and puts the configuration under this host's baseline, if there is one. Refuses a
// configuration that is looser. Call it once, after every flag has had its effect, so that none comes later.
void obey_baseline(Config& config);

}  // namespace cordon::inspector
