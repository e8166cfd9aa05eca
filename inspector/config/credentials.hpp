// Secrets from commands, and [servers.*] oauth.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

[[nodiscard]] Secret read_secret_command(const Table& table, std::string_view command_key,
                                         std::string_view refresh_key);

// After the endpoint's headers have been read.
void read_oauth(const Table& server, const std::string& name, const Config& config, Endpoint& endpoint);

// Rejects a grant that would show a sandbox the stored logins, or let a server choose what a keeper reads or
// runs.
void check_credentials(const Config& config, const fs::path& state);

}  // namespace cordon::inspector
