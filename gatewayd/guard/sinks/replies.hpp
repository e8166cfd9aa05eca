// How a server's result, or a denial, is worded for the agent: as a frame, or as an MCP result.
#pragma once

#include "common/json/json.hpp"
#include "gatewayd/guard/reason.hpp"

namespace cordon::gatewayd {

enum class Shape : std::uint8_t { frame, mcp };

// A longer string of a result is checked and passed on, but not decoded.
inline constexpr std::size_t longest_decoded = 16 << 10;

// Keeps only the content, the structured content and the error flag, each without `_meta`.
[[nodiscard]] std::string result_reply(Shape shape, json::Value result);
// A server's JSON-RPC error, so that a model can correct its call.
[[nodiscard]] std::string error_reply(Shape shape, const json::Value& error);
[[nodiscard]] std::string refusal_reply(Shape shape, const Refusal& why);

// For a prompt or a resource, whose failure is a JSON-RPC error. A frame has the result in `structured`.
[[nodiscard]] std::string plain_reply(Shape shape, json::Value result);
[[nodiscard]] std::string rpc_error(std::int64_t code, std::string_view message,
                                    const json::Value& data = {});
[[nodiscard]] std::string rpc_refusal(const Refusal& why);

// From one part of a content list, and from the resource in it.
void drop_meta(json::Value& part);

}  // namespace cordon::gatewayd
