// An agent's rules and hooks name a tool by its server. Once Cordon serves the tool, its name is another, and
// a rule against it would stop matching. This makes the settings that Cordon writes for the agent follow.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/json/json.hpp"
#include "inspector/tools/start/settings.hpp"

namespace cordon::inspector::start {

// `tool_prefix` is one of the profile's. `server` is spelled as in the user's settings, and `aliases` has
// each tool's alias, by its name there. It refuses if one of `guards` cannot follow.
void follow_moved_tools(json::Value& config, const std::vector<GuardHooks>& guards,
                        const std::string& tool_prefix, const std::string& server,
                        const std::map<std::string, std::string>& aliases);

}  // namespace cordon::inspector::start
