// Tells an unmodified agent about handles, in the definitions of its tools.
#pragma once

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"

namespace cordon::gatewayd::hidden {

// The catalog's listing, with what each tool hides and takes, and with `ask` and `reveal`.
[[nodiscard]] json::Array with_handles(const Plan& plan, json::Array listing);

}  // namespace cordon::gatewayd::hidden
