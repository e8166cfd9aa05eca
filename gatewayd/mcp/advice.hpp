// Why a server's URL gave no answer, and the fix. The text is fixed, apart from the status and names from the
// configuration, since it goes into the audit.
#pragma once

#include <string>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"
#include "gatewayd/http/transfer.hpp"

namespace cordon::mcp {

inline std::string advise_on_credentials(const Endpoint& endpoint, const gatewayd::Transfer& transfer) {
    const std::string challenge = json::fold_case(transfer.joined_header("www-authenticate"));
    if (transfer.status() == 403 && !challenge.contains("insufficient_scope")) return "";
    if (!endpoint.oauth) {
        if (transfer.status() == 403) return "its key lacks a scope";
        if (!endpoint.headers.empty() && !challenge.contains("resource_metadata"))
            return "it refused its key; renew the one in `headers`, or set oauth = true and run `cordon "
                   "login`";
        return "it wants a login; set oauth = true and run `cordon login`, or give a valid key in `headers`";
    }
    const std::string login = "run `cordon login CONFIG " + endpoint.oauth->server + '`';
    if (transfer.status() == 403)
        return "its login lacks a scope; list the scopes in oauth.scopes, and " + login;
    return "it refused its token; if that lasts, " + login;
}

inline std::string advise_on_redirect(const std::string& url, const std::string& location) {
    const std::string plain = url.substr(0, url.find('?'));
    const std::string path = plain.substr(std::min(plain.find('/', plain.find("//") + 2), plain.size()));
    const std::string target = location.substr(0, location.find('?'));
    const auto leads_to = [&](const std::string& other) {
        return target == other || target == plain.substr(0, plain.size() - path.size()) + other;
    };
    if (leads_to(path + '/')) return "it redirects; add a / to the end of the url's path";
    if (path.ends_with('/') && leads_to(path.substr(0, path.size() - 1)))
        return "it redirects; remove the / from the end of the url's path";
    if (url.starts_with("http:") && location.starts_with("https:"))
        return "it redirects; start the url with https://";
    return "it redirects, and Cordon follows none; set url to the Location that `curl -i -X POST URL` shows";
}

inline std::string advise_on_path(const std::string& url) {
    const std::string plain = url.substr(0, url.find('?'));
    if (plain.ends_with("/sse") || plain.ends_with("/sse/"))
        return "/sse is the old transport's path; give the Streamable HTTP url, which mostly ends in /mcp";
    if (plain.ends_with("/mcp/")) return "MCP is not served at this path; try the url without its last /";
    if (plain.ends_with("/mcp"))
        return "MCP is not served at this path; try the url with a last /, or see the server's own manual";
    return "MCP is not served at this path; most servers' url ends in /mcp";
}

// `greeted` is whether the server has ever answered. After that, its URL is known to be right.
inline std::string explain_failure(const Endpoint& endpoint, const gatewayd::Transfer& transfer,
                                   bool greeted) {
    const long status = transfer.status();
    std::string advice;
    if (!transfer.failure().empty()) {
        if (!greeted && transfer.failure() == "tls_failed")
            advice = "if this port has no TLS, start the url with http://";
    } else if (status == 401 || status == 403) {
        advice = advise_on_credentials(endpoint, transfer);
    } else if (!greeted && status / 100 == 3) {
        advice = advise_on_redirect(endpoint.url, transfer.header("location"));
    } else if (!greeted && (status == 200 || status == 404 || status == 405 || status == 410)) {
        advice = advise_on_path(endpoint.url);
    }
    return transfer.trouble() + (advice.empty() ? "" : ": " + advice);
}

}  // namespace cordon::mcp
