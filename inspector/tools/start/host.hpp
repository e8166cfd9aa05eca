// What `cordon start` takes from the host: the agent's files, git's identity and the provider's address.
#pragma once

#include <map>
#include <set>

#include "inspector/tools/start/agents.hpp"

namespace cordon::inspector::start {

// Empty if it is not set.
[[nodiscard]] std::string variable(std::string_view name);

struct Installation {
    fs::path program;
    std::set<fs::path> views;  // Code only: an agent's own folder in HOME also holds its credentials.
    std::string search_path;   // PATH in the sandbox.
};

[[nodiscard]] Installation find_installation(const Agent& agent, const fs::path& project);

// The operator's variables that tell git who they are. The workspace brings git's settings.
[[nodiscard]] std::map<std::string, std::string> git_identity();

}  // namespace cordon::inspector::start
