// The messages between the guard and a courier: a fixed header, then `size` bytes.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "common/protocol/framing.hpp"

namespace cordon::courier {

enum class Kind : std::uint16_t {
    // From the guard.
    request,      // Body: "METHOD target", header lines, an empty line, the content. Lines end in CRLF.
    acknowledge,  // detail: how many more KiB of the response the guard has room for.
    cancel,
    // From the courier: for each request at most one head, then data, then one end.
    head,     // detail: the status. Body: lines of "name:value", in lower case up to the colon, ending in LF.
    data,     // Body: some of the response's content.
    removed,  // A secret is missing from the error's content that follows.
    end,      // detail: the End.
    // For a model, whose reply the courier reads.
    model_request,  // From the guard. Body: a ModelReading, then as for `request`.
    model_report,   // From the courier, after the head. Body: a ModelReport.
    // From a package registry's courier, after the head. Body: the next bytes of the reply's leads.
    leads,
};

inline constexpr std::size_t max_head = 64 << 10;
inline constexpr std::size_t max_data = 256 << 10;
// How much of one response may be on its way, unacknowledged.
inline constexpr std::size_t window = 1 << 20;

// What stands in place of a secret, in a header or in the content of an error.
inline constexpr std::string_view removed_word = "[removed]";

enum class End : std::uint8_t {
    whole,
    unresolved,
    refused,
    unreachable,
    timeout,
    proxy,
    certificate,
    tls,
    closed,
    bad_http,
    compressed,
    secret,
    bad_request,
    login_needed,
    refresh_failed,
    courier_lost,
};

struct EndInfo {
    std::string_view word, sentence;
};

inline constexpr std::array<EndInfo, static_cast<int>(End::courier_lost) + 1> ends{{
    {"", ""},
    {"name_unresolved", "couldn't connect to server: its name no longer resolves"},
    {"connection_refused", "couldn't connect to server: connection refused"},
    {"unreachable", "couldn't connect to server: it is unreachable"},
    {"connect_timeout", "couldn't connect to server: it did not answer"},
    {"proxy_refused", "the proxy did not open a tunnel"},
    {"bad_certificate", "the certificate is not trusted, has expired, or is for another name"},
    {"tls_failed", "the TLS handshake failed"},
    {"connection_closed", "the connection closed before the answer was whole"},
    {"bad_http", "the answer is not HTTP/1.1, or its head is larger than 64 KiB"},
    {"compressed", "the answer is compressed, and not as whole gzip, so it cannot be searched for the key"},
    {"secret_in_reply",
     "the answer holds the key; a key that is no secret can be written in the configuration"},
    {"bad_request", "the request cannot be written as HTTP"},
    {"login_needed", "its login has ended; run `cordon login`"},
    {"refresh_failed", "its token has expired and could not be refreshed; if that lasts, run `cordon login`"},
    {"courier_lost", "its courier died or broke its protocol"},
}};

struct Header {
    std::uint64_t id;
    std::uint32_t size;
    Kind kind;
    std::uint16_t detail = 0;

    [[nodiscard]] std::string_view bytes() const {
        return {reinterpret_cast<const char*>(this), sizeof *this};
    }
};

}  // namespace cordon::courier
