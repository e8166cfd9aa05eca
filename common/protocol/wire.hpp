// The messages between the bridge and gatewayd: a fixed header, then `size` bytes.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace cordon::wire {

enum class Kind : std::uint8_t {
    // From the bridge. Each of the first five is a request, and gets a `reply` or a stream under its id.
    frame_call,  // detail: the tool's index, or `result_index`. Body: the arguments.
    mcp_call,    // The same, answered with an MCP result.
    model_call,  // detail: the Api. Body: the anthropic-beta header, a newline, the request.
    text,        // Body: all of a text agent's stdout.
    errors,      // Body: some of its stderr.
    cancel,      // Nobody waits for this id any more.
    refusal,     // detail: the Refusal that the bridge gave, for the audit.
    ping,
    // From gatewayd.
    pong,
    welcome,  // Body: limits and catalog, as JSON.
    input,
    reply,       // detail: for a model, the HTTP status.
    chunk,       // Whole server-sent events, or an early piece of a frame's reply.
    stream_end,  // detail: 1 if the stream was complete.
};

inline constexpr std::uint16_t result_index = 0xffff;
inline constexpr std::size_t max_connections = 64;
inline constexpr std::size_t max_beta_header = 1024;

// Why the loopback turned a request away before it could become a call.
enum class Refusal : std::uint8_t {
    unknown_path,
    bad_method,
    upgrade,
    bad_origin,
    bad_http,
    too_large,
    too_slow,
    too_many_connections,
    bad_json,
    batch,
    bad_request,
    unknown_method,
    unknown_tool,
};

inline constexpr std::array<std::string_view, 13> refusal_words{
    "unknown_path", "bad_method",           "upgrade",  "bad_origin", "bad_http",    "too_large",
    "too_slow",     "too_many_connections", "bad_json", "batch",      "bad_request", "unknown_method",
    "unknown_tool",
};

struct Header {
    std::uint32_t size;
    std::uint32_t id;
    std::uint16_t detail;
    Kind kind;
    std::uint8_t zero = 0;

    [[nodiscard]] std::string_view bytes() const {
        return {reinterpret_cast<const char*>(this), sizeof *this};
    }
};

inline Header header(Kind kind, std::uint32_t id, std::size_t size, std::uint16_t detail) {
    return {static_cast<std::uint32_t>(size), id, detail, kind};
}

// The header at the front of `bytes`, once it has arrived.
inline std::optional<Header> peek(std::string_view bytes) {
    Header found{};
    if (bytes.size() < sizeof found) return std::nullopt;
    std::memcpy(&found, bytes.data(), sizeof found);
    return found;
}

// Its body, once that has arrived too.
inline std::optional<std::string_view> body(const Header& header, std::string_view bytes) {
    if (bytes.size() - sizeof header < header.size) return std::nullopt;
    return bytes.substr(sizeof header, header.size);
}

}  // namespace cordon::wire
