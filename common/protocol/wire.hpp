// The messages between the bridge and gatewayd: a fixed header, then `size` bytes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "common/protocol/framing.hpp"

namespace cordon::wire {

enum class Kind : std::uint8_t {
    // From the bridge.
    frame_call,  // detail: the tool's index, or `result_index`. Body: the arguments.
    // The same, or `uri_index`. A second line may hold {progress, forms, state, answers}. The answer is an
    // MCP result, or {error}. With progress it is a stream, in which each {progress} and then that answer is
    // a chunk.
    mcp_call,
    model_call,    // Body: the target, "name: value" lines, an empty line, the body.
    text,          // Body: all of a text agent's stdout.
    stderr_piece,  // Body: some of its stderr.
    cancel,        // Nobody waits for this id any more.
    refusal,       // detail: the Refusal that the bridge gave, for the audit.
    hold,          // detail: 1 while the agent is behind on this id's stream, then 0.
    // From the guard.
    pulse,
    welcome,  // Body: limits and aliases, as JSON.
    input,
    reply,  // detail: an HTTP status, and then the body starts with header lines and an empty one; or 0.
    stream_head,  // The same, for a response that comes in chunks.
    chunk,        // Of a stream, or an early piece of a frame's reply.
    stream_end,   // detail: 1 if the stream was complete.
    more,         // An outflow's next piece may come.
    // From the bridge again.
    http_call,  // detail: the sink's index. Body: "METHOD target", "name: value" lines, an empty line, the
                // body.
    catalog,    // detail: the CatalogPart, which the reply holds as JSON.
    outflow,    // detail: the Outflow. Opens a call whose request leaves in pieces.
    piece,      // Body: its next piece. An empty one ends it, and gets the reply.
};

enum class CatalogPart : std::uint8_t { tools, instructions, prompts };
enum class Outflow : std::uint8_t { result, terminal };

inline constexpr std::uint16_t result_index = 0xffff;
// The guard finds the sink by the arguments' `uri`.
inline constexpr std::uint16_t uri_index = 0xfffe;
// How many connections may have a call open. The bridge lets the others wait.
inline constexpr std::size_t max_connections = 64;
inline constexpr std::size_t max_http_head = 40 << 10;
inline constexpr std::size_t max_piece = 1 << 20;
// A text agent's stdout is held in memory until it ends, unless it is streamed.
inline constexpr std::size_t max_collected = 256 << 20;
// A stream's source is held back while this much of it waits in one place.
inline constexpr std::size_t stream_window = 1 << 20;

// The open calls' requests together may be this large. The bridge leaves further ones unread meanwhile.
constexpr std::size_t request_budget(std::size_t frame) {
    return std::max<std::size_t>(40 << 20, 4 * frame);
}

// Why the loopback turned a request away before it could become a call.
enum class Refusal : std::uint8_t {
    unknown_path,
    bad_method,
    upgrade,
    bad_origin,
    bad_http,
    too_large,
    too_slow,
    unknown_host,
    bad_json,
    batch,
    bad_request,
    unknown_method,
    unknown_tool,
};

inline constexpr std::array<std::string_view, 13> refusal_words{
    "unknown_path", "bad_method", "upgrade", "bad_origin",  "bad_http",       "too_large",    "too_slow",
    "unknown_host", "bad_json",   "batch",   "bad_request", "unknown_method", "unknown_tool",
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

}  // namespace cordon::wire
