// Policy text to policies.
#pragma once

#include <expected>
#include <string_view>
#include <vector>

#include "gatewayd/guard/cedar/cedar.hpp"
#include "gatewayd/guard/cedar/syntax.hpp"

namespace cordon::cedar {

[[nodiscard]] std::expected<std::vector<Policy>, SyntaxError> parse_policies(std::string_view source);

}  // namespace cordon::cedar
