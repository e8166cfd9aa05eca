// The user's own set-up of an agent, taken by the profile's allow lists.
#pragma once

#include "inspector/tools/profile/profile.hpp"
#include "inspector/tools/profile/variables.hpp"
#include "inspector/tools/start/views.hpp"

namespace cordon::inspector::start {

// An MCP server in the user's settings.
struct OwnServer {
    json::Value entry;
    Strings source;  // Its file, and the keys that lead to it there.
};

// Hooks that can stop a call.
struct GuardHooks {
    std::string name;
    json::Value hooks;
    bool is_cut;  // One was left out, since it seems to hold a secret.
};

struct SetUp {
    profile::Variables variables;  // The environment, and what the profile reads from the files.
    json::Value files;             // The settings for the agent's HOME, as trees, by their names.
    json::Value env;               // The variables that the agent gets.
    std::map<std::string, OwnServer> servers;
    std::vector<GuardHooks> guards;
};

[[nodiscard]] SetUp bring_set_up(const profile::Profile& agent, Views& views);

}  // namespace cordon::inspector::start
