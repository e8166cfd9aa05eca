// The model APIs that the loopback serves.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace cordon {

enum class Api : std::uint8_t { openai_chat, openai_responses, anthropic_messages };

// Both by Api. A path follows "/v1" on the loopback, and the model's `url` upstream.
inline constexpr std::array<std::string_view, 3> api_names{"openai-chat", "openai-responses",
                                                           "anthropic-messages"};
inline constexpr std::array<std::string_view, 3> api_paths{"/chat/completions", "/responses", "/messages"};

// An error body in the API's own shape. `code` and `message` are fixed text that needs no escaping.
inline std::string api_error(Api api, int status, std::string_view code, std::string_view message) {
    const std::string type = status == 403   ? "permission_error"
                             : status == 404 ? "not_found_error"
                             : status == 429 ? "rate_limit_error"
                             : status >= 500 ? "api_error"
                                             : "invalid_request_error";
    const std::string error = R"("error":{"type":")" + type + R"(","message":")" + std::string(message) + '"';
    if (api == Api::anthropic_messages) return R"({"type":"error",)" + error + "}}";
    return "{" + error + R"(,"param":null,"code":")" + std::string(code) + "\"}}";
}

}  // namespace cordon
