#include "gatewayd/courier/upstream.hpp"

#include "common/json/json.hpp"
#include "common/text/secret.hpp"

namespace cordon::courier {
namespace {

constexpr std::size_t max_replaced = 16;

Url valid_url(const std::string& text) {
    const auto url = parse_url(text);
    if (!url) reject("{} is not a valid URL", text);
    return *url;
}

}  // namespace

Upstream::Upstream(const Endpoint& endpoint) : url(valid_url(endpoint.url)), configured_(endpoint.headers) {
    source.registry = endpoint.registry;
    if (!endpoint.proxy.empty()) proxy = valid_url(endpoint.proxy);
    for (const SecretHeader& header : configured_)
        check_key(header, values_.emplace_back(header.value.given() ? read_secret(header.value) : ""));
    write_headers();
    if (url.secure || (proxy && proxy->secure)) trust.emplace(endpoint.ca_file);
}

bool Upstream::has_keeper() const {
    return std::ranges::any_of(configured_, [](const SecretHeader& header) { return header.value.kept; });
}

void Upstream::use_kept(const std::vector<std::string>& values) {
    bool changed = false;
    for (std::size_t i = 0, next = 0; i < configured_.size(); ++i) {
        if (!configured_[i].value.kept) continue;
        const std::string& value = values.at(next++);
        if (value == values_[i]) continue;
        if (!values_[i].empty()) replaced_.push_back(values_[i]);
        if (replaced_.size() > max_replaced) replaced_.pop_front();
        values_[i] = value;
        changed = true;
    }
    if (!changed) return;
    ++rotations;
    refused = false;
    write_headers();
}

void Upstream::write_headers() {
    headers.clear();
    secrets.assign(replaced_.begin(), replaced_.end());
    std::string user_agent = "User-Agent: cordon/" CORDON_VERSION "\r\n";
    for (std::size_t i = 0; i < configured_.size(); ++i) {
        const SecretHeader& header = configured_[i];
        const std::string& secret = values_[i];
        if (!secret.empty()) secrets.push_back(secret);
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
}

std::string Upstream::tunnel_request() const {
    return fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", url.address.text(), proxy_login);
}

std::string Upstream::opening(std::string_view method, std::string_view target) const {
    const bool for_proxy = proxy && !tunnelled();
    return fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n{}{}", method, for_proxy ? url.origin() : "", target,
                       url.authority(), headers, for_proxy ? proxy_login : "");
}

}  // namespace cordon::courier
