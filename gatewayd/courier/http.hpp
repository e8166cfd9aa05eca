// Outbound HTTP on the loop: TLS verified, no redirects, no proxy but the configured one.
#pragma once

#include <map>
#include <set>

#include "common/sys/loop.hpp"
#include "gatewayd/courier/route.hpp"

struct curl_slist;

namespace cordon::gatewayd {

class Transfer;

class Http {
public:
    // Loads libcurl and prepares a Route for each of the plan's endpoints, if it has any.
    explicit Http(const Plan& plan);

    [[nodiscard]] const Route& route(const Endpoint& endpoint) const { return routes_.at(&endpoint); }

private:
    friend Transfer;
    void act(int socket, int events);

    std::map<const Endpoint*, Route> routes_;
    void* multi_ = nullptr;  // Lives as long as the process.
    std::map<int, Poll> sockets_;
    std::set<Transfer*> changed_;
    Timer timer_;
};

// One request. Destroying it closes its connection, even from inside `changed`.
class Transfer {
public:
    struct Request {
        const char* method = "POST";
        std::string url;
        std::vector<std::string> headers;
        std::string body;
        bool tell_head = false;  // Calls `changed` for the response's head too, not only its body and end.
    };

    Transfer(Http& http, const Route& route, Request request, std::function<void()> changed);
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer();

    Buffer body;  // The owner consumes it, and enforces its own limit.

    [[nodiscard]] bool done() const { return result_.has_value(); }
    [[nodiscard]] bool whole() const { return result_ == 0; }
    [[nodiscard]] long status() const;
    [[nodiscard]] std::string header(const char* name) const;
    [[nodiscard]] bool is_event_stream() const;
    // libcurl's fixed text, or the status. Never the response's own words.
    [[nodiscard]] std::string trouble() const;

private:
    friend Http;

    Http& http_;
    Request request_;
    std::string_view unsent_;
    std::function<void()> changed_;
    void* easy_;
    curl_slist *headers_ = nullptr, *proxy_headers_ = nullptr, *addresses_ = nullptr;
    std::optional<int> result_;
};

}  // namespace cordon::gatewayd
