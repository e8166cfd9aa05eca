// The audit, a policy and `cordon policy` know a sink by its alias alone, so no two sinks may share one.
#pragma once

#include <array>

#include "inspector/config/config.hpp"

namespace cordon::inspector {

// The tables in which the operator chooses aliases, as in [tools.ALIAS].
inline constexpr std::array sections_with_aliases{"tools", "prompts", "resources", "models", "http"};

// Whoever adds a sink to a plan calls this afterwards.
void check_aliases(const Config& config);

}  // namespace cordon::inspector
