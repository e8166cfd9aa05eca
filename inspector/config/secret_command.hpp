// The files behind a command that prints a secret. The keeper runs the command.
#pragma once

#include <filesystem>
#include <vector>

#include "common/protocol/plan.hpp"

namespace cordon::inspector {

// Empty if it is not on the PATH.
[[nodiscard]] std::filesystem::path program_of(const Secret& secret);

// The command's program, and each argument that names a file or folder. Whoever changes one decides what
// runs.
[[nodiscard]] std::vector<std::filesystem::path> files_of_command(const Secret& secret);

}  // namespace cordon::inspector
