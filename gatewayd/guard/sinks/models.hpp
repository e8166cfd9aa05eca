// Models as sinks: chooses one, filters the request, and relays the answer or its stream.
#pragma once

#include <expected>

#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd {

class Models {
public:
    Models(const Plan& plan, Http& http) : plan_(plan), http_(http) {}

    [[nodiscard]] Routed route(Api api, std::string_view beta, std::string_view text);

private:
    [[nodiscard]] const Model* choose(Api api, std::string_view name) const;

    const Plan& plan_;
    Http& http_;
    std::uint64_t tokens_used_ = 0;
};

}  // namespace cordon::gatewayd
