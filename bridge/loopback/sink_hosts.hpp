// The sinks at their own URLs: the sockets where those lead, the sandbox's resolver, and TLS.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bridge/gateway.hpp"
#include "bridge/loopback/request.hpp"
#include "bridge/loopback/tls.hpp"
#include "common/text/url.hpp"

namespace cordon::bridge {

// What the inspector left in the slots.
struct SinkHostsPlan {
    std::vector<Url> sinks;
    std::string key, certificate;
    std::vector<int> listeners;

    // Call it before any other descriptor is opened. Nothing in a run without HTTP sinks.
    static std::optional<SinkHostsPlan> read();
};

class SinkHosts {
public:
    SinkHosts(const SinkHostsPlan& plan, Gateway& gateway);

    void start() { resolver_.want(UV_READABLE); }

    struct Destination {
        std::uint16_t sink;  // The first with that origin. The guard chooses among them, by the path.
        std::string origin;
    };
    // Nothing if the request names no sink's host, and the audit has then been told.
    [[nodiscard]] std::optional<Destination> destination_of(const Request& request, bool secure);

    const SinkHostsPlan& plan;
    Tls tls;

private:
    void resolve();
    void audit_unknown_host(const std::string& host);

    Gateway& gateway_;
    std::set<std::string> unknown_hosts_;
    Poll resolver_;
};

}  // namespace cordon::bridge
