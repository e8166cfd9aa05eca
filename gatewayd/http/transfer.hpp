// Outbound HTTP as the guard sees it. Each endpoint has a courier, which holds its key and its connections.
// The guard believes a courier no more than the endpoint behind it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "common/protocol/plan.hpp"
#include "common/sys/loop.hpp"
#include "gatewayd/courier/messages.hpp"
#include "gatewayd/courier/model/messages.hpp"

namespace cordon::gatewayd {

class CourierLink;

struct Route {
    std::string url;
    std::shared_ptr<CourierLink> courier;
};

class Http {
public:
    // Takes the socket to the courier of each of the plan's endpoints from its slot.
    explicit Http(const Plan& plan);

    [[nodiscard]] const Route& route(const Endpoint& endpoint) const { return routes_.at(&endpoint); }

private:
    std::map<const Endpoint*, Route> routes_;
};

// One request, which is never sent twice. Destroying it closes its connection, even from inside `changed`.
// `changed` is called from the loop, never from inside one of these methods.
class Transfer {
public:
    struct Request {
        std::string method = "POST";
        std::string url;                   // Only its path and query count: the route fixes the host.
        std::vector<std::string> headers;  // "Name: value".
        std::string body;
        bool tell_head = false;  // Calls `changed` for the response's head too, not only its body and end.
        std::string_view lent_body;  // In place of `body`, to spare a copy. It must outlive the transfer.
        std::optional<courier::ModelReading> model;  // Has the courier read the reply as a model's.

        [[nodiscard]] std::string_view content() const { return body.empty() ? lent_body : body; }
    };

    Transfer(Http& http, const Route& route, Request request, std::function<void()> changed);
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer();

    Buffer body;  // The owner consumes it, and enforces its own limit.

    // While it is held, at most `courier::window` more bytes arrive, and then the endpoint has to wait.
    void hold(bool held);

    [[nodiscard]] bool done() const { return end_.has_value(); }
    [[nodiscard]] bool whole() const { return end_ == courier::End::whole; }
    [[nodiscard]] long status() const { return status_; }  // 0 until the head has arrived.
    // The first value under a lower-case name, or "". It holds no control character but tab.
    [[nodiscard]] std::string header(std::string_view name) const;
    // All of its different values, as one list.
    [[nodiscard]] std::string joined_header(std::string_view name) const;
    // Every header's name, once.
    [[nodiscard]] std::set<std::string> header_names() const;
    [[nodiscard]] bool is_event_stream() const;
    // Whether the courier has put "[removed]" in place of a secret in the content, which it does only in an
    // error. True before those bytes arrive.
    [[nodiscard]] bool secret_removed() const { return secret_removed_; }
    // The latest, for a request with `model`. Its values are within their bounds, and only as true as the
    // endpoint.
    [[nodiscard]] const courier::ModelReport& report() const { return report_; }
    // What a package registry's courier has found in the reply. It is all there once the transfer is whole.
    [[nodiscard]] std::string take_leads() { return std::exchange(leads_, {}); }
    // Why no whole response came, as a fixed word such as "connection_refused". Otherwise "".
    [[nodiscard]] std::string_view failure() const;
    // The same as a fixed sentence, or else the status. Never the response's own words.
    [[nodiscard]] std::string trouble() const;

private:
    friend CourierLink;

    CourierLink& courier_;
    Request request_;  // Until it is handed over.
    std::function<void()> changed_;
    std::uint64_t id_ = 0;
    std::size_t unacknowledged_ = 0;
    bool held_ = false;
    long status_ = 0;
    std::string fields_, leads_;
    bool secret_removed_ = false;
    courier::ModelReport report_;
    std::optional<courier::End> end_;
};

}  // namespace cordon::gatewayd
