// What Docker is asked for, and whether that is what it says it made. Pure.
#pragma once

#include "common/json/json.hpp"
#include "inspector/config/config.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {

// `image` is the daemon's description of the image.
[[nodiscard]] json::Value container_request(const Config& config, const json::Value& image);

// The first setting of `made`, the daemon's description of the container, that is not as requested.
[[nodiscard]] std::string first_difference(const json::Value& request, const json::Value& made);

[[nodiscard]] Expected container_expectation(const Config& config);

}  // namespace cordon::inspector
