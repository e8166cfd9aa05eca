// GET /v1/models and /v1/models/NAME, answered from the configuration. No provider is asked.
#pragma once

#include "bridge/gateway.hpp"
#include "bridge/loopback/request.hpp"
#include "common/protocol/api.hpp"

namespace cordon::bridge {

struct ModelList {
    int status = 200;
    std::string body;
};

// The dialect that a request was meant in, as far as its path and headers tell.
[[nodiscard]] Dialect dialect_of(const Request& request);

[[nodiscard]] bool is_model_list(std::string_view path);
[[nodiscard]] ModelList list_models(const Request& request, const Terms& terms);

}  // namespace cordon::bridge
