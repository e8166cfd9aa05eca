// How each agent's interactive use differs from its preset, which runs it on one prompt.
#pragma once

#include <string>
#include <vector>

#include "inspector/config/table.hpp"

namespace cordon::inspector::start {

struct Agent {
    std::string_view preset, program, package;
    Words batch_words;   // Those of the preset's command that make it answer one prompt and exit.
    Words resume_words;  // Those that continue the last conversation.
};

// Rejects a name that is not one of them.
[[nodiscard]] const Agent& agent_named(std::string_view preset);

// The command with what spares the user the dialogs of a first run: HOME is new each time.
[[nodiscard]] std::vector<std::string> without_dialogs(const Agent& agent, std::vector<std::string> command,
                                                       const fs::path& project);

}  // namespace cordon::inspector::start
