// The model APIs that the loopback serves.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/json/json.hpp"

namespace cordon {

enum class Api : std::uint8_t { openai_chat, openai_responses, anthropic_messages };

// Both by Api. A path follows "/v1" on the loopback, and the model's `url` upstream.
inline constexpr std::array<std::string_view, 3> api_names{"openai-chat", "openai-responses",
                                                           "anthropic-messages"};
inline constexpr std::array<std::string_view, 3> api_paths{"/chat/completions", "/responses", "/messages"};

// The words that a model's `features` may hold.
inline constexpr std::array<std::string_view, 5> feature_names{"web_search", "remote_mcp", "code_execution",
                                                               "remote_urls", "store"};

// An error body in the API's own shape.
inline std::string api_error(Api api, int status, std::string_view code, std::string_view message) {
    const char* type = status == 403   ? "permission_error"
                       : status == 404 ? "not_found_error"
                       : status == 429 ? "rate_limit_error"
                       : status >= 500 ? "api_error"
                                       : "invalid_request_error";
    json::Value error = json::Object{{"type", type}, {"message", message}};
    if (api == Api::anthropic_messages) return json::dump(json::Object{{"type", "error"}, {"error", error}});
    error.set("param", nullptr);
    error.set("code", code);
    return json::dump(json::Object{{"error", error}});
}

}  // namespace cordon
