// The parts of a configured URL or "host:port".
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cordon {

struct Address {
    std::string host;  // In lower case. An IPv6 address has no brackets.
    std::uint16_t port = 0;

    [[nodiscard]] std::string text() const {
        return (host.contains(':') ? '[' + host + ']' : host) + ':' + std::to_string(port);
    }
    bool operator==(const Address&) const = default;
};

// "host:port" or "[::1]:port". The port can be left out only if there is a default.
inline std::optional<Address> parse_address(std::string_view text, std::uint16_t default_port = 0) {
    const bool bracketed = text.starts_with('[');
    const std::size_t host_end = bracketed ? text.find(']') : std::min(text.find(':'), text.size());
    if (host_end == text.npos) return std::nullopt;
    Address address{std::string(bracketed ? text.substr(1, host_end - 1) : text.substr(0, host_end)),
                    default_port};
    for (char& c : address.host) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    }
    const char* characters = bracketed ? "0123456789abcdef:." : "0123456789abcdefghijklmnopqrstuvwxyz-_.";
    if (address.host.empty() || address.host.find_first_not_of(characters) != text.npos) return std::nullopt;
    if (bracketed && !address.host.contains(':')) return std::nullopt;

    const std::string_view rest = text.substr(bracketed ? host_end + 1 : host_end);
    if (!rest.empty() && rest != ":") {
        const auto [end, error] = std::from_chars(rest.begin() + 1, rest.end(), address.port);
        if (rest[0] != ':' || error != std::errc() || end != rest.end()) return std::nullopt;
    }
    if (address.port == 0) return std::nullopt;
    return address;
}

struct Url {
    bool secure = false;
    Address address;
    std::string target;  // The path and the query. It starts with "/".

    // As in a Host header, which leaves the scheme's own port out.
    [[nodiscard]] std::string authority() const {
        const std::string text = address.text();
        return address.port == (secure ? 443 : 80) ? text.substr(0, text.rfind(':')) : text;
    }
    [[nodiscard]] std::string origin() const { return (secure ? "https://" : "http://") + authority(); }
};

// An http or https URL with no user name.
inline std::optional<Url> parse_url(std::string_view text) {
    const bool secure = text.starts_with("https://");
    if (!secure && !text.starts_with("http://")) return std::nullopt;
    text.remove_prefix(text.find('/') + 2);
    const std::size_t end = std::min(text.find_first_of("/?"), text.size());
    const auto address = parse_address(text.substr(0, end), secure ? 443 : 80);
    if (!address) return std::nullopt;
    const std::string target(text.substr(end));
    return Url{secure, *address, target.starts_with('/') ? target : '/' + target};
}

}  // namespace cordon
