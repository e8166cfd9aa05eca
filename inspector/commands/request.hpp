// `cordon run --request`: one stream carries a run's parameters and tags, an empty line, and then its input.
#pragma once

#include "inspector/commands/options.hpp"

namespace cordon::inspector {

// The options, with each "set NAME=VALUE" and "tag KEY=VALUE" of stdin's head added. The input stays unread.
[[nodiscard]] RunOptions with_request_head(RunOptions options);

}  // namespace cordon::inspector
