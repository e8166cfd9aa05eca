#pragma once

#include <span>

#include "common/protocol/plan.hpp"
#include "common/sys/confine.hpp"

namespace cordon::inspector {

// Arguments: "files", "active" or "refresh", then the state folder.
int keeper_main(std::span<char*> arguments);

// For a keeper that only reads files: from here on it can read in their folders, and do nothing else.
[[nodiscard]] Confined confine_keeper(const Plan& plan);

}  // namespace cordon::inspector
