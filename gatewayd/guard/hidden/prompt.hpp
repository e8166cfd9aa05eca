// One question to a model in its own dialect, with no tools and no history, and the text of its answer.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/protocol/plan.hpp"

namespace cordon::gatewayd::hidden {

// As an agent's client would send it to the loopback, so that it passes the same filter.
struct Prompt {
    std::string head, body;
};

[[nodiscard]] Prompt prompt_for(Api api, const std::string& model, const std::string& text);
// Nothing unless the model finished, so that half an answer is never passed on for a whole one.
[[nodiscard]] std::optional<std::string> answer_in(Api api, std::string_view reply);

}  // namespace cordon::gatewayd::hidden
