// Models as sinks: chooses one by the request's name for it, and filters the request.
#pragma once

#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/model/filter.hpp"

namespace cordon::gatewayd {

class Guard;
class Outlets;

class Models {
public:
    Models(Guard& guard, Http& http, Outlets& outlets);

    // `head` is the target and the header lines. Nothing if the bridge should not have sent this.
    [[nodiscard]] std::optional<Routed> route(std::string_view head, std::string_view text);
    // For the bridge's /v1/models: each entry of each `allow`, as {name, dialect}.
    [[nodiscard]] json::Array offered() const;

private:
    const Plan& plan_;
    Http& http_;
    std::uint64_t tokens_used_ = 0;
};

}  // namespace cordon::gatewayd
