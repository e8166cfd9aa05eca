// The configuration of `cordon start`: the agent's preset, fitted to this host and made interactive.
#pragma once

#include "inspector/tools/start/agents.hpp"
#include "inspector/tools/start/start.hpp"

namespace cordon::inspector::start {

struct Composed {
    std::string toml;
    std::string missing_key;  // The variable to set, if the provider needs a key and there is none.
};

[[nodiscard]] Composed compose(const Agent& agent, const fs::path& project, const StartOptions& options,
                               bool resuming);

}  // namespace cordon::inspector::start
