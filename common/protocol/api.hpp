// The model APIs that a configuration can name, and the dialects that they speak.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "common/json/json.hpp"

namespace cordon {

// The form of requests, replies and errors. Each has one table in gatewayd/model/dialects/.
enum class Dialect : std::uint8_t { chat, responses, messages, gemini };
inline constexpr std::size_t dialect_count = 4;

// Which of a dialect's rows in model_routes.hpp a provider serves.
enum class Paths : std::uint8_t { usual, vertex };

struct ApiInfo {
    std::string_view name;
    Dialect dialect;
    Paths paths;
    std::string_view key_header, key_prefix;
    std::string_view version;  // Added to a `url` that has none, where the provider's own base URL has none.
    // The variables in which its clients look for the loopback and for a key, and what follows the port.
    std::string_view url_variable, url_path, key_variable;
};

// clang-format off
inline constexpr auto apis = std::to_array<ApiInfo>({
    {"openai-chat", Dialect::chat, Paths::usual, "Authorization", "Bearer ", "",
     "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY"},
    {"openai-responses", Dialect::responses, Paths::usual, "Authorization", "Bearer ", "",
     "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY"},
    {"anthropic-messages", Dialect::messages, Paths::usual, "x-api-key", "", "/v1",
     "ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY"},
    {"gemini", Dialect::gemini, Paths::usual, "x-goog-api-key", "", "/v1beta",
     "GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY"},
    {"azure-chat", Dialect::chat, Paths::usual, "api-key", "", "",
     "OPENAI_BASE_URL", "/v1", "AZURE_OPENAI_API_KEY"},
    {"azure-responses", Dialect::responses, Paths::usual, "api-key", "", "",
     "OPENAI_BASE_URL", "/v1", "AZURE_OPENAI_API_KEY"},
    {"foundry-messages", Dialect::messages, Paths::usual, "x-api-key", "", "/v1",
     "ANTHROPIC_FOUNDRY_BASE_URL", "", "ANTHROPIC_FOUNDRY_API_KEY"},
    {"bedrock-messages", Dialect::messages, Paths::usual, "Authorization", "Bearer ", "/v1",
     "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "", "AWS_BEARER_TOKEN_BEDROCK"},
    {"vertex-messages", Dialect::messages, Paths::vertex, "Authorization", "Bearer ", "",
     "ANTHROPIC_VERTEX_BASE_URL", "/v1", ""},
    {"vertex-gemini", Dialect::gemini, Paths::vertex, "Authorization", "Bearer ", "",
     "GOOGLE_VERTEX_BASE_URL", "", "GOOGLE_API_KEY"},
});
// clang-format on

// A row of `apis`.
enum class Api : std::uint8_t {};

constexpr const ApiInfo& info(Api api) {
    return apis.at(std::to_underlying(api));
}

// The words that a model's `features` may hold.
inline constexpr std::array<std::string_view, 5> feature_names{"web_search", "remote_mcp", "code_execution",
                                                               "remote_urls", "store"};

}  // namespace cordon
