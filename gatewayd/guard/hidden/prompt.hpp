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

struct Answer {
    std::string text;
    bool is_whole;
};

// Nothing if the provider reports an error.
[[nodiscard]] std::optional<Answer> answer_in(Api api, std::string_view reply);

}  // namespace cordon::gatewayd::hidden
