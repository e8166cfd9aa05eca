// The model APIs that the loopback serves.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cordon {

enum class Api : std::uint8_t { openai_chat, openai_responses, anthropic_messages };

// Both by Api. A path follows "/v1" on the loopback, and the model's `url` upstream.
inline constexpr std::array<std::string_view, 3> api_names{"openai-chat", "openai-responses",
                                                           "anthropic-messages"};
inline constexpr std::array<std::string_view, 3> api_paths{"/chat/completions", "/responses", "/messages"};

}  // namespace cordon
