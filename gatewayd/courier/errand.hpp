// Everything about a courier's one endpoint that needs a file or a variable, gathered before confinement.
#pragma once

#include "common/protocol/plan.hpp"
#include "common/text/url.hpp"
#include "gatewayd/courier/trust.hpp"

namespace cordon::courier {

struct Errand {
    // Throws a Failure that names a file or variable, never its content.
    explicit Errand(const Endpoint& endpoint);

    // Whether requests go through a CONNECT tunnel. Plain HTTP is handed to a proxy as it is.
    [[nodiscard]] bool tunnelled() const { return proxy && url.secure; }
    [[nodiscard]] std::string tunnel_request() const;
    // The first lines of a request to this endpoint, whatever the guard asked for.
    [[nodiscard]] std::string opening(std::string_view method, std::string_view target) const;

    Url url;
    std::optional<Url> proxy;
    std::optional<Trust> trust;
    std::string headers;      // Whole lines.
    std::string proxy_login;  // A Proxy-Authorization line, which the endpoint must not see.
    std::vector<std::string> secrets;
};

}  // namespace cordon::courier
