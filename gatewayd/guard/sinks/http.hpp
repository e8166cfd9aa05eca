// [http.*] as sinks: rebuilds each request, puts it to the guard, and forwards the reply as it arrives.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/http/rule.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/http/links.hpp"
#include "gatewayd/http/registry_request.hpp"
#include "gatewayd/http/request.hpp"
#include "gatewayd/http/transfer.hpp"

namespace cordon::gatewayd {

class HttpSinks {
public:
    HttpSinks(const Plan& plan, Http& couriers);

    // `head` and `body` are the two parts of an http_call. Its target continues the URL of sink `index`, or
    // is a whole URL, which may be another sink's. A request that cannot be rebuilt, or that no rule allows,
    // finds its sink closed, so that its denial is recorded like any other.
    [[nodiscard]] Addressed route(std::size_t index, std::string_view head, std::string_view body);

private:
    [[nodiscard]] std::optional<http::Links::Place> place_of(std::string_view method,
                                                             std::string_view url) const;

    const std::vector<HttpSink>& sinks_;
    Http& couriers_;
    std::vector<http::Terms> terms_;  // Of each sink.
    http::Links links_;
    std::shared_ptr<packages::KnownPackages> known_packages_ = std::make_shared<packages::KnownPackages>();
};

}  // namespace cordon::gatewayd
