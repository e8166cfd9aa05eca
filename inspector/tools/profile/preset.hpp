#pragma once

#include "inspector/tools/profile/profile.hpp"

namespace cordon::inspector::profile {

// The configuration that runs this agent on one prompt. Nothing in it comes from the user's environment.
[[nodiscard]] std::string preset_of(const Profile& profile);

// The [limits] of that configuration, which suit a day's work too.
[[nodiscard]] json::Value usual_limits();

// A file of settings, in the format that its name asks for.
[[nodiscard]] std::string settings_text(const fs::path& name, const json::Value& tree);

}  // namespace cordon::inspector::profile
