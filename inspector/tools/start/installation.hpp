// Finds an agent's code on this host. Nothing is run to find it, and only code is shown: an agent's own
// folder in HOME also holds its credentials.
#pragma once

#include "inspector/tools/profile/profile.hpp"
#include "inspector/tools/start/toolchains.hpp"

namespace cordon::inspector::start {

// The program to start, behind any version manager's shim, and behind a wrapper that cannot run inside.
[[nodiscard]] fs::path show_installation(const profile::Profile& agent, Views& views, Toolchains& toolchains);

}  // namespace cordon::inspector::start
