// MCP as the agent sees it, in both protocol eras. It has no sessions, so one request decides its answer.
#pragma once

#include "bridge/gateway.hpp"
#include "bridge/loopback/request.hpp"

namespace cordon::bridge {

struct McpAnswer {
    int status = 200;
    // The whole answer; for a tool call, the part up to and with the result's opening brace.
    std::string body;
    std::optional<wire::Refusal> refusal;
    // A tool call. Only the arguments go on: `_meta` and every header stay behind.
    std::optional<std::uint16_t> tool;
    std::string name, arguments;
    bool modern = false;
    std::optional<wire::CatalogPart>
        part;  // That part of the catalog, and two closing braces, follow `body`.
};

[[nodiscard]] McpAnswer answer_mcp(const Request& request, const Terms& terms);

[[nodiscard]] std::string mcp_error(const json::Value& id, int code, std::string_view message,
                                    const json::Value& data = {});

}  // namespace cordon::bridge
