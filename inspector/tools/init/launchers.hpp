// The launchers that MCP clients start servers with, such as npx and `conda run`. None can do its work in a
// sandbox, so each command is read for what it would have started.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cordon::inspector {

struct Launched {
    enum class By : std::uint8_t { nothing, npx, uvx, uv_run, conda_run, container };

    By by = By::nothing;
    std::vector<std::string> words;  // The program that it starts, and its arguments.
    std::string package;             // For npx and uvx.
    std::string directory;           // Where it would start the program.
    std::string project;             // For `uv run`, the folder of the .venv; for conda, the environment's.
    std::string environment;         // A conda environment's name.
};

// Nothing if the launcher has an option that is not understood, or no program.
[[nodiscard]] std::optional<Launched> see_through_launcher(const std::vector<std::string>& words);

}  // namespace cordon::inspector
