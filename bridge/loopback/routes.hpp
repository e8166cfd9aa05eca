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

// The same for a request to a sink's own `origin`.
[[nodiscard]] std::optional<wire::Refusal> check_head_for_sink_host(const Request& request,
                                                                    std::string_view origin);

[[nodiscard]] int status_of(wire::Refusal refusal);

// Fixed text, in the error shape of the API that the request was meant for.
[[nodiscard]] std::string refusal_body(const Request& request, wire::Refusal refusal);
// In the shape of an HTTP sink's denials.
[[nodiscard]] std::string refusal_body_for_sink_host(wire::Refusal refusal);

}  // namespace cordon::bridge
