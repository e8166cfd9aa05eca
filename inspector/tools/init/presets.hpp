// The files of config/presets, built into the inspector, and a preset for each agent's profile.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::inspector {

[[nodiscard]] std::vector<std::string_view> preset_names();

// By their paths in the operator's folder. NAME.toml becomes cordon.toml, any other NAME.FILE becomes
// FILE, and the folder NAME/ keeps its name.
[[nodiscard]] std::map<std::string, std::string> preset_files(const std::string& name);

}  // namespace cordon::inspector
