// What ran, as the guard chains it before `admit`: names, numbers and digests, and no secret's value.
#pragma once

#include "common/json/json.hpp"
#include "inspector/config/config.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {

// Each is a line for each row: its kind, a space, and its detail as JSON.
[[nodiscard]] std::string describe_configuration(const Config& config, const json::Object& origin);
[[nodiscard]] std::string describe_sandbox(std::string_view whose, const Observed& seen);

}  // namespace cordon::inspector
