// A setting that is on an allow list can still have a token pasted into it, as a hook's command often has.
#pragma once

#include <string_view>

#include "common/json/json.hpp"

namespace cordon::inspector::start {

[[nodiscard]] bool looks_like_credential(std::string_view text);

// Removes from each list the items that hold one, and sets `removed` if it did. False if one remains that is
// in no list, so that the whole value must be left out.
[[nodiscard]] bool remove_credentials(json::Value& value, bool& removed);

// What stands under such a key is kept however it looks, since the agent could do more without it.
[[nodiscard]] bool is_prohibition(std::string_view key);

}  // namespace cordon::inspector::start
