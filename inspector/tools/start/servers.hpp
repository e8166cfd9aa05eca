// The user's own MCP servers. Each becomes a sink once start.toml gives it a ceiling.
#pragma once

#include "inspector/tools/start/settings.hpp"

namespace cordon::inspector::start {

// The configuration in which that server of that agent is pinned, and which `cordon login` takes.
[[nodiscard]] fs::path server_file(const std::string& agent, const std::string& server);

// Replaces each of `config`'s servers that has a `ceiling` with the user's server of that name and its tools.
// The first time, and whenever its entry has changed, that server is imported and pinned.
void add_own_servers(json::Value& config, const profile::Profile& agent, const SetUp& set_up, Views& views,
                     const std::string& state);

}  // namespace cordon::inspector::start
