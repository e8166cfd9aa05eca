// MCP as the agent sees it, in both protocol eras. It keeps no sessions, so one request decides its answer.
#pragma once

#include "bridge/gateway.hpp"
#include "bridge/loopback/request.hpp"

namespace cordon::bridge {

// What to do with a request. Unless it names work for the guard, `body` is the whole answer.
struct McpAnswer {
    int status = 200;
    std::string headers;  // Whole lines.
    std::string body;
    std::optional<wire::Refusal> refusal;
    json::Value id;
    bool modern = false;

    // That part of the catalog, and two closing braces, follow `body`.
    std::optional<wire::CatalogPart> part;

    // A call, by its sink's index. The agent's `_meta` and every header stay behind.
    std::optional<std::uint16_t> sink;
    std::string name, arguments;
    json::Value terms;           // What follows the arguments in a wire::Kind::mcp_call, if anything.
    json::Value progress_token;  // Null unless the agent wants progress.
    bool cacheable = false;

    // The member of the result that gathers a list from every sink of resources, and where that begins.
    std::string_view gathers;
    std::string cursor;

    // An older client's answer to the question whose id is `id`.
    std::optional<json::Value> elicited;

    [[nodiscard]] bool needs_guard() const { return part || sink || !gathers.empty(); }
};

[[nodiscard]] McpAnswer answer_mcp(const Request& request, const Terms& terms);

// An answer up to where its result's own members begin.
[[nodiscard]] std::string mcp_opening(const McpAnswer& answer, bool complete = true);
[[nodiscard]] std::string mcp_error(const json::Value& id, int code, std::string_view message,
                                    const json::Value& data = {});

}  // namespace cordon::bridge
