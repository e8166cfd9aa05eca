// The words of MCP that the bridge, as a server, and gatewayd, as a client, both use.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace cordon::mcp {

inline constexpr std::string_view modern_version = "2026-07-28";
// Those with a handshake, newest first.
inline constexpr std::array<std::string_view, 4> legacy_versions{"2025-11-25", "2025-06-18", "2025-03-26",
                                                                 "2024-11-05"};

constexpr bool is_legacy(std::string_view version) {
    return std::ranges::find(legacy_versions, version) != legacy_versions.end();
}

inline constexpr std::string_view version_key = "io.modelcontextprotocol/protocolVersion";
inline constexpr std::string_view capabilities_key = "io.modelcontextprotocol/clientCapabilities";
inline constexpr std::string_view client_key = "io.modelcontextprotocol/clientInfo";

// The kinds of sink that a server offers.
enum class Offer : std::uint8_t { tool, prompt, resource };

struct OfferInfo {
    Offer offer;
    std::string_view noun;
    // Its tables in the configuration, its capability, and the first half of its methods' names.
    std::string_view plural;
    std::string_view method;  // The one that uses it.
    // It has a definition, which is listed before any data is in and can be pinned. A server's list of
    // resources is data instead, and takes a call.
    bool defined;
};

inline constexpr std::array offers{
    OfferInfo{Offer::tool, "tool", "tools", "tools/call", true},
    OfferInfo{Offer::prompt, "prompt", "prompts", "prompts/get", true},
    OfferInfo{Offer::resource, "resource", "resources", "resources/read", false},
};

constexpr const OfferInfo& info(Offer offer) {
    return offers.at(static_cast<std::size_t>(offer));
}

// Providers allow a tool's name 64 characters, and agents put as much as "mcp__cordon__" before an alias.
inline constexpr std::size_t max_portable_alias = 51;

enum ErrorCode : int {
    parse_error = -32700,
    invalid_request = -32600,
    method_not_found = -32601,
    invalid_params = -32602,
    internal_error = -32603,
    resource_not_found = -32002,  // Before 2026-07-28, which says invalid_params.
    header_mismatch = -32020,
    missing_capability = -32021,
    unsupported_version = -32022,
};

}  // namespace cordon::mcp
