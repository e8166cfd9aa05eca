// Finding a server's authorization server, as MCP prescribes. Each function may throw a Failure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspector/oauth/fetch.hpp"

namespace cordon::inspector::oauth {

// What the server answers to a client that has no token.
[[nodiscard]] Reply knock(const Web& web, const std::string& url);

struct Discovery {
    Reply metadata;  // The authorization server's.
    std::string resource;
    std::vector<std::string> scopes;  // Those that the server asks for.
};

// Nothing if the server publishes no metadata for OAuth.
[[nodiscard]] std::optional<Discovery> discover(const Web& web, const std::string& url,
                                                const Reply& challenge);

}  // namespace cordon::inspector::oauth
