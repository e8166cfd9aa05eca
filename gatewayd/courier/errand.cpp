#include "gatewayd/courier/errand.hpp"

#include "common/json/json.hpp"
#include "common/text/secret.hpp"

namespace cordon::courier {
namespace {

Url valid_url(const std::string& text) {
    const auto url = parse_url(text);
    if (!url) reject("{} is not a valid URL", text);
    return *url;
}

}  // namespace

Errand::Errand(const Endpoint& endpoint) : url(valid_url(endpoint.url)) {
    if (!endpoint.proxy.empty()) proxy = valid_url(endpoint.proxy);
    std::string user_agent = "User-Agent: cordon/" CORDON_VERSION "\r\n";
    for (const SecretHeader& header : endpoint.headers) {
        const std::string secret = header.value.given() ? read_secret(header.value) : "";
        if (!secret.empty()) secrets.push_back(secret);
        const bool key = !secret.empty() && (header.prefix == "Bearer " || header.name.ends_with("api-key"));
        // "=" may only pad the end.
        if (key && secret.find_first_of(" \"'=") <= secret.find_last_not_of('=')) {
            reject("{}: give the key alone, without quotes, \"Bearer\" or NAME=", header.value.origin);
        }
        const std::string line = header.name + ": " + header.prefix + secret + "\r\n";
        const std::string name = json::fold_case(header.name);
        if (name == "user-agent") {
            user_agent = line;
        } else if (proxy && name == "proxy-authorization") {
            proxy_login = line;
        } else {
            headers += line;
        }
    }
    headers += user_agent;
    if (url.secure || (proxy && proxy->secure)) trust.emplace(endpoint.ca_file);
}

std::string Errand::tunnel_request() const {
    return fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", url.address.text(), proxy_login);
}

std::string Errand::opening(std::string_view method, std::string_view target) const {
    const bool for_proxy = proxy && !tunnelled();
    return fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n{}{}", method, for_proxy ? url.origin() : "", target,
                       url.authority(), headers, for_proxy ? proxy_login : "");
}

}  // namespace cordon::courier
