// [http.*] as sinks: rebuilds each request, puts it to the guard, and relays the reply as it arrives.
#pragma once

#include "common/http/rule.hpp"
#include "gatewayd/courier/http.hpp"
#include "gatewayd/guard/sink.hpp"
#include "gatewayd/http/links.hpp"

namespace cordon::gatewayd {

class HttpSinks {
public:
    struct Destination {
        const HttpSink& plan;
        std::vector<http::AllowRule> rules;
        http::Links links;
    };

    HttpSinks(const Plan& plan, Http& couriers);

    // `head` and `body` are the two parts of an http_call. A request that cannot be rebuilt, or that no rule
    // allows, finds its sink closed, so that its denial is recorded like any other.
    [[nodiscard]] Addressed route(std::size_t index, std::string_view head, std::string_view body);

private:
    Http& couriers_;
    std::vector<Destination> destinations_;
};

}  // namespace cordon::gatewayd
