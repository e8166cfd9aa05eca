// How a tool's result, or a denial, is worded for the agent: as a frame, or as an MCP result.
#pragma once

#include "common/json/json.hpp"

namespace cordon::gatewayd {

enum class Shape : std::uint8_t { frame, mcp };

// Keeps only the content, the structured content and the error flag, each without `_meta`.
[[nodiscard]] std::string result_reply(Shape shape, json::Value result);
[[nodiscard]] std::string denial_reply(Shape shape, std::string_view reason);

// One fixed sentence, so that a model can tell its user what happened.
[[nodiscard]] std::string explain_denial(std::string_view reason);

}  // namespace cordon::gatewayd
