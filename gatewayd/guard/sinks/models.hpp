// Models as sinks: chooses one by the request's name for it, and filters the request.
#pragma once

#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/model/filter.hpp"

namespace cordon::gatewayd {

class Models {
public:
    Models(const Plan& plan, Http& http) : plan_(plan), http_(http) {}

    [[nodiscard]] Routed route(Api api, model::Purpose purpose, std::string_view beta, std::string_view text);
    // For the bridge's /v1/models: each entry of each `allow`, as {name, anthropic}.
    [[nodiscard]] json::Array offered() const;

private:
    const Plan& plan_;
    Http& http_;
    std::uint64_t tokens_used_ = 0;
};

}  // namespace cordon::gatewayd
