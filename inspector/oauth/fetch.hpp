// OAuth's requests. Each has a dialer, a courier and a fetcher of its own, which are confined, so this
// process meets neither DNS, TLS, HTTP nor JSON.
//
// Every address but the configured one is a stranger's word. It must be https, unless the server's own is
// not, and no closer to home than the server is: a public server leads only to public addresses. The dialer
// holds to that for the very addresses that it connects to, so a name cannot pass the test and then change.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/http/scope.hpp"
#include "common/protocol/plan.hpp"
#include "common/text/url.hpp"

namespace cordon::inspector::oauth {

struct Request {
    std::string method = "GET";
    std::string url;
    std::vector<std::string> headers;
    std::string body;
};

// The lines of common/protocol/fetcher.hpp. Each value is printable ASCII.
class Reply {
public:
    explicit Reply(std::string_view lines = {});

    [[nodiscard]] int status() const;
    [[nodiscard]] bool succeeded() const { return status() / 100 == 2; }
    [[nodiscard]] std::string text(std::string_view name) const;  // Empty if it is missing.
    [[nodiscard]] std::vector<std::string> list(std::string_view name) const;
    [[nodiscard]] bool lists(std::string_view name, std::string_view item) const;

private:
    std::multimap<std::string, std::string, std::less<>> values_;
};

// The methods throw a Failure if an address is not allowed, or no answer comes.
class Web {
public:
    // The endpoint's headers are written out. They go only to its own origin, and to its proxy.
    Web(const Endpoint& server, Scope server_scope);
    // Finds out where the server is.
    explicit Web(const Endpoint& server);

    [[nodiscard]] Reply fetch(const Request& request) const;
    // Follows a few redirects, each under the same rule.
    [[nodiscard]] Reply get(std::string url) const;
    // For an address that is used later, or by the browser. Nothing is sent to it.
    void check(const std::string& url) const;

    [[nodiscard]] const Url& home() const { return home_; }
    [[nodiscard]] Scope server_scope() const { return server_scope_; }

private:
    [[nodiscard]] Scopes allowed_for(const Url& url) const;
    [[nodiscard]] Url admit(const std::string& url) const;
    [[noreturn]] void refuse_address(const Url& url) const;

    const Endpoint& server_;
    Url home_;
    Scope server_scope_;
};

// Rejects an address that cannot be one of OAuth's.
[[nodiscard]] Url advertised_url(const std::string& text);

}  // namespace cordon::inspector::oauth
