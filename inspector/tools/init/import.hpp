// Turns an MCP client's list of servers into [servers.*] tables. Runs nothing, and copies no secret.
// A server with a URL and no headers is asked whether it wants a login.
#pragma once

#include "common/json/json.hpp"
#include "inspector/config/table.hpp"

namespace cordon::inspector {

struct Imported {
    std::string toml;
    std::vector<std::string> notes;     // What the operator should know.
    std::vector<std::string> commands;  // What the operator must run before `cordon pin`.
    std::vector<std::string> folders;   // To be made, beside the configuration.
};

// `folder` will hold the configuration, which already has the servers named in `taken`.
[[nodiscard]] Imported import_mcp(const std::string& path, const fs::path& folder,
                                  std::vector<std::string> taken);

// The same for a list that has been read. `project` is where its client would start the servers.
[[nodiscard]] Imported import_listed(const json::Value& file, const std::string& path,
                                     const fs::path& project, const fs::path& folder,
                                     std::vector<std::string> taken);

}  // namespace cordon::inspector
