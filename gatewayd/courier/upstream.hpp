// Everything about a courier's one endpoint that needs a file or a variable, gathered before confinement.
#pragma once

#include <deque>

#include "common/protocol/plan.hpp"
#include "common/text/url.hpp"
#include "gatewayd/courier/packages/reply.hpp"
#include "gatewayd/courier/trust.hpp"
#include "gatewayd/courier/verdict.hpp"

namespace cordon::courier {

struct Upstream {
    // Throws a Failure that names a file or variable, never its content.
    explicit Upstream(const Endpoint& endpoint);

    // Whether requests go through a CONNECT tunnel. Plain HTTP is handed to a proxy as it is.
    [[nodiscard]] bool tunnelled() const { return proxy && url.secure; }
    [[nodiscard]] std::string tunnel_request() const;
    // The first lines of a request to this endpoint, whatever the guard asked for.
    [[nodiscard]] std::string opening(std::string_view method, std::string_view target) const;

    [[nodiscard]] bool has_keeper() const;
    // One value for each header whose secret is `kept`, in their order.
    void use_kept(const std::vector<std::string>& values);

    Url url;
    std::optional<Url> proxy;
    std::optional<Trust> trust;
    packages::Source source;
    std::string headers;      // Whole lines.
    std::string proxy_login;  // A Proxy-Authorization line, which the endpoint must not see.
    std::vector<std::string> secrets;
    std::uint64_t rotations = 0;  // How often the kept values have changed.
    bool refused = false;         // The present ones have been answered with 401.
    KeyJudge judge;

private:
    void write_headers();

    std::vector<SecretHeader> configured_;
    std::vector<std::string> values_;   // The secret of each of those, if it has one.
    std::deque<std::string> replaced_;  // They may still be valid, so they are removed from replies too.
};

}  // namespace cordon::courier
