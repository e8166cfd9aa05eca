#include "gatewayd/courier/route.hpp"

#include <fcntl.h>
#include <netdb.h>

#include <algorithm>
#include <memory>

#include "common/json/json.hpp"
#include "common/text/secret.hpp"
#include "gatewayd/courier/curl.hpp"
#include "gatewayd/courier/trust.hpp"

namespace cordon::gatewayd {
namespace {

void* read_authorities(const std::string& path) {
    const auto text = read_file(AT_FDCWD, path, 4 << 20);
    return text ? parse_authorities(without_bom(*text)) : nullptr;
}

void* authorities_for(const std::string& private_file) {
    if (!private_file.empty()) {
        if (void* found = read_authorities(private_file)) return found;
        reject("{}: ca_file must be a readable PEM certificate file of at most 4 MiB", private_file);
    }
    static void* system = nullptr;
    for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
        if (system == nullptr) system = read_authorities(path);
    }
    if (system == nullptr)
        refuse("this host has no CA certificates; install ca-certificates, or set ca_file");
    return system;
}

std::string resolve(const std::string& url) {
    const std::unique_ptr<CURLU, CurlRelease> parsed(curl().url());
    const bool valid = curl().url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
    const auto part = [&](CURLUPart which) {
        char* text = nullptr;
        if (!valid || curl().url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT) != CURLUE_OK) {
            reject("{} is not a valid URL", url);
        }
        std::string copy = text;
        curl().free(text);
        return copy;
    };
    const std::string host = part(CURLUPART_HOST);
    if (host.starts_with('[')) return {};

    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int error = ::getaddrinfo(host.c_str(), nullptr, &wanted, &first); error != 0) {
        refuse("cannot resolve {}: {}; check the URL, or set proxy", host, ::gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
    std::string entry = host + ':' + part(CURLUPART_PORT);
    for (const addrinfo* next = first; next != nullptr; next = next->ai_next) {
        std::array<char, NI_MAXHOST> text{};
        ::getnameinfo(next->ai_addr, next->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
        const bool six = next->ai_family == AF_INET6;
        entry.append(next == first ? ":" : ",")
            .append(six ? "[" : "")
            .append(text.data())
            .append(six ? "]" : "");
    }
    return entry;
}

}  // namespace

Route::Route(const Endpoint& endpoint) : url(endpoint.url), proxy(endpoint.proxy) {
    for (const SecretHeader& header : endpoint.headers) {
        if (header.value.given()) secrets.push_back(read_secret(header.value));
        const bool key = header.value.given() && (header.prefix == "Bearer " || header.name == "x-api-key");
        // "=" may only pad the end.
        if (key && secrets.back().find_first_of(" \"'=") <= secrets.back().find_last_not_of('=')) {
            reject("{}: give the key alone, without quotes, \"Bearer\" or NAME=", header.value.origin);
        }
        const bool for_proxy = !proxy.empty() && json::fold_case(header.name) == "proxy-authorization";
        (for_proxy ? proxy_login : headers.emplace_back()) =
            header.name + ": " + header.prefix + (header.value.given() ? secrets.back() : "");
    }
    if (url.starts_with("https:") || proxy.starts_with("https:"))
        authorities = authorities_for(endpoint.ca_file);
    addresses = resolve(proxy.empty() ? url : proxy);
}

bool Route::echoed_in(std::string_view text) const {
    // A shorter one is a local server's placeholder, and could be any word.
    return std::ranges::any_of(
        secrets, [text](const auto& secret) { return secret.size() >= 8 && text.contains(secret); });
}

}  // namespace cordon::gatewayd
