// An agent takes a hook that cannot run for consent. So one that could stop a call must work in the sandbox.
#pragma once

#include "inspector/tools/start/settings.hpp"

namespace cordon::inspector::start {

// Why the agent must not start, or nothing. `shown` is the finished [sandbox.read_only].
[[nodiscard]] std::string fault_in_guards(const std::vector<GuardHooks>& guards, const json::Value& shown,
                                          const Views& views);

}  // namespace cordon::inspector::start
