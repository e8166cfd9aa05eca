// The two tools that the guard serves itself: `ask` and `reveal`. Each is a sink, and passes every check.
#pragma once

#include <memory>

#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/models.hpp"
#include "gatewayd/guard/sinks/replies.hpp"

namespace cordon::gatewayd::hidden {

// `sink` is one of Plan::own_tools.
[[nodiscard]] std::unique_ptr<Sink> own_tool(const SinkPlan& sink, Shape shape, Guard& guard, Models& models);

}  // namespace cordon::gatewayd::hidden
