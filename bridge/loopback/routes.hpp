// Which requests the loopback serves, and how it words a refusal.
#pragma once

#include "bridge/gateway.hpp"
#include "bridge/loopback/request.hpp"

namespace cordon::bridge {

struct HttpRoute {
    std::uint16_t sink;
    std::string_view target;  // What follows "/http/NAME".
};
[[nodiscard]] std::optional<HttpRoute> http_route_of(const Request& request, const Terms& terms);

// What can be refused before the body has arrived.
[[nodiscard]] std::optional<wire::Refusal> check_head(const Request& request, const Terms& terms);

[[nodiscard]] int status_of(wire::Refusal refusal);

// Fixed text, in the error shape of the API that the request was meant for.
[[nodiscard]] std::string refusal_body(const Request& request, wire::Refusal refusal);

}  // namespace cordon::bridge
