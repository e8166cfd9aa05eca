#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// Names the run's account, and puts the configuration under this host's baseline, if there is one. Refuses a
// configuration that is looser. Call it once, after every flag has had its effect, so that none comes later.
void obey_baseline(Config& config);

// Only for a forked child of `cordon selftest`, whose run has Cordon's own probe and a canary, and must try
// the ways out that a baseline would refuse. It is a call and not a flag, since anyone could pass a flag.
void exempt_selftest_process();

}  // namespace cordon::inspector
