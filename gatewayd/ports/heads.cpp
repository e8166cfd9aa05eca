#include "gatewayd/ports/heads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <cstring>
#include <limits>
#include <optional>

#include "common/json/json.hpp"
#include "common/sys/mutation.hpp"

namespace cordon::ports {
namespace {

namespace http = boost::beast::http;

// Many other headers make a browser fetch, report or remember something. An entry that ends in "-" is a
// prefix.
constexpr auto passed_headers = std::to_array<std::string_view>({"accept-ranges",
                                                                 "access-control-",
                                                                 "allow",
                                                                 "content-encoding",
                                                                 "content-language",
                                                                 "content-length",
                                                                 "content-range",
                                                                 "content-type",
                                                                 "cross-origin-embedder-policy",
                                                                 "cross-origin-opener-policy",
                                                                 "date",
                                                                 "etag",
                                                                 "hx-",
                                                                 "last-modified",
                                                                 "location",
                                                                 "retry-after",
                                                                 "sec-websocket-",
                                                                 "server",
                                                                 "set-cookie",
                                                                 "transfer-encoding",
                                                                 "vary",
                                                                 "x-"});

bool is_passed(std::string_view name) {
    return name != "x-dns-prefetch-control" &&
           std::ranges::any_of(passed_headers, [name](std::string_view entry) {
               return entry.ends_with('-') ? name.starts_with(entry) : name == entry;
           });
}

template <bool is_request>
std::optional<http::header<is_request>> parse(std::string_view head) {
    http::parser<is_request, http::empty_body> parser;
    parser.header_limit(max_head);
    parser.body_limit(std::numeric_limits<std::uint64_t>::max());
    boost::beast::error_code error;
    const std::size_t used = parser.put(boost::asio::const_buffer(head.data(), head.size()), error);
    if (error || used != head.size() || !parser.is_header_done()) return std::nullopt;
    return std::move(parser.get().base());
}

std::string_view view(boost::beast::string_view text) {
    return {text.data(), text.size()};
}

std::string_view last_lines(bool websocket) {
    return websocket ? "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n" : "Connection: close\r\n\r\n";
}

}  // namespace

Heads::Heads(std::span<const std::uint16_t> ports) {
    std::string pages = "'self'";
    std::string sockets;
    for (const std::uint16_t port : ports) {
        // Browsers leave out the usual port.
        const std::string suffix = port == 80 ? "" : fmt::format(":{}", port);
        origins_.push_back("http://[::1]" + suffix);  // A policy has no way to spell this one.
        for (const char* host : {"localhost", "127.0.0.1"}) {
            pages += ' ' + origins_.emplace_back(fmt::format("http://{}{}", host, suffix));
            sockets += fmt::format(" ws://{}{}", host, suffix);
        }
    }
    restrictions_ = fmt::format(
        "Content-Security-Policy: default-src {0}{1} 'unsafe-inline' 'unsafe-eval' data: blob:; form-action "
        "{0}; "
        "base-uri {0}; frame-ancestors {0}; object-src 'none'; webrtc 'block'; "
        "sandbox allow-scripts allow-same-origin allow-forms allow-modals allow-pointer-lock\r\n"
        "Permissions-Policy: camera=(), microphone=(), geolocation=(), display-capture=(), "
        "clipboard-read=(), "
        "usb=(), serial=(), hid=(), payment=()\r\n"
        "Referrer-Policy: same-origin\r\nX-DNS-Prefetch-Control: off\r\nCache-Control: no-store\r\n",
        pages, sockets);
    if (MUTATED(page_policy)) restrictions_.clear();
}

bool Heads::is_ours(std::string_view origin) const {
    return std::ranges::count(origins_, json::fold_case(origin)) != 0;
}

// Browsers skip tabs, and take a backslash for a slash.
bool Heads::stays_here(std::string_view location) const {
    if (location.find_first_of("\t\\") != location.npos || location.starts_with("//")) return false;
    const bool has_scheme = location.substr(0, location.find_first_of("/?#")).contains(':');
    return !has_scheme || is_ours(location.substr(0, location.find_first_of("/?#", std::strlen("http://"))));
}

Checked Heads::request(std::string_view head) const {
    const auto parsed = parse<true>(head);
    if (!parsed) return std::unexpected("Only HTTP/1 and WebSockets are forwarded.");
    const auto field = [&parsed](const char* name) { return view((*parsed)[name]); };
    // Any site that the operator visits can aim the browser at this port, even under a name of its own.
    if (!is_ours("http://" + std::string(field("Host"))))
        return std::unexpected("Use the name localhost or 127.0.0.1.");
    if (field("Origin").empty() ? field("Sec-Fetch-Site") == "cross-site" : !is_ours(field("Origin")))
        return std::unexpected("Another site may not use this port. Type its address yourself.");
    if (!field("Service-Worker").empty())
        return std::unexpected("A service worker would outlive the run, so none is served.");

    Head checked{fmt::format("{} {} HTTP/1.{}\r\n", view(parsed->method_string()), view(parsed->target()),
                             parsed->version() % 10),
                 json::fold_case(field("Upgrade")) == "websocket"};
    for (const auto& line : *parsed) {
        if (line.name() != http::field::connection && line.name() != http::field::upgrade)
            checked.text += fmt::format("{}: {}\r\n", view(line.name_string()), view(line.value()));
    }
    checked.text += last_lines(checked.websocket);
    return checked;
}

Checked Heads::response(std::string_view head, bool websocket) const {
    const auto parsed = parse<false>(head);
    if (!parsed) return std::unexpected("The agent's server did not answer in HTTP/1.");
    const unsigned status = parsed->result_int();
    const bool switches = status == 101 && websocket;
    if (status < 200 && !switches) return Head{};

    Head checked{fmt::format("HTTP/1.1 {} {}\r\n", status, view(http::obsolete_reason(parsed->result()))),
                 switches};
    for (const auto& line : *parsed) {
        const std::string name = json::fold_case(view(line.name_string()));
        if (name == "location" && !stays_here(view(line.value())))
            return std::unexpected(
                "The agent's server redirects to another site, which could carry data there.");
        // Each part of such a response has a head of its own.
        if (name == "content-type" && json::fold_case(view(line.value())).contains("x-mixed-replace"))
            return std::unexpected("A response that replaces itself is not forwarded.");
        if (is_passed(name))
            checked.text += fmt::format("{}: {}\r\n", view(line.name_string()), view(line.value()));
    }
    checked.text.append(restrictions_).append(last_lines(switches));
    return checked;
}

std::string error_page(int status, std::string_view sentence) {
    const std::string body = fmt::format("Cordon: {}\n", sentence);
    return fmt::format("HTTP/1.1 {} Not forwarded\r\nContent-Type: text/plain\r\nContent-Length: {}\r\n{}{}",
                       status, body.size(), last_lines(false), body);
}

}  // namespace cordon::ports
