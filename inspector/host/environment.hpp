// This process's environment, and the programs that its PATH leads to.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cordon::inspector {

inline constexpr const char* default_path = "/usr/local/bin:/usr/bin:/bin";

// Empty if it is not set.
[[nodiscard]] std::string environment_value(const std::string& name);

// Overwrites every variable. Keys that were named by variable are of no use to a process that calls this.
void forget_environment();

// The first executable of that name in the folders of `path`. Empty if there is none.
[[nodiscard]] std::filesystem::path find_program(const std::string& name, std::string_view path);
// The same on the operator's PATH, or on the default one if that is not set.
[[nodiscard]] std::filesystem::path find_program(const std::string& name);

}  // namespace cordon::inspector
