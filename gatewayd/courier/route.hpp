// Everything about an endpoint that needs files or a resolver, gathered before confinement.
#pragma once

#include "common/protocol/plan.hpp"

namespace cordon::gatewayd {

struct Route {
    // Throws a Failure that names a file or variable, never its content.
    explicit Route(const Endpoint& endpoint);

    std::string url, proxy;
    std::string proxy_login;           // A Proxy-Authorization line, which the endpoint must not see.
    void* authorities = nullptr;       // For `trust_only`: the private CA alone, or else the system's.
    std::string addresses;             // "host:port:address,...", for the host that is connected to.
    std::vector<std::string> headers;  // Whole lines.
    std::vector<std::string> secrets;

    // Whether an upstream is handing one of our secrets back.
    [[nodiscard]] bool echoed_in(std::string_view text) const;
};

}  // namespace cordon::gatewayd
