// What the bridge and the guard both know of the model APIs' other paths: token counts and the model list.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cordon {

// By Api, as api_paths. Chat Completions has no way to count tokens.
inline constexpr std::array<std::string_view, 3> count_paths{"", "/responses/input_tokens",
                                                             "/messages/count_tokens"};
// Beside the Api, in the detail of a model_call.
inline constexpr std::uint16_t count_tokens_bit = 0x100;

// An entry of `allow` is a name, or the start of one and a `*`.
constexpr bool allows_model(std::string_view entry, std::string_view name) {
    return entry.ends_with('*') ? name.starts_with(entry.substr(0, entry.size() - 1)) : name == entry;
}

}  // namespace cordon
