// What servers serve: [tools.*], [prompts.*] and [resources.*].
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "common/protocol/mcp.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

constexpr std::size_t max_served = 4096;
constexpr std::size_t max_patterns = 256, max_pattern_size = 512;

std::vector<std::string> read_patterns(const Table& table, const Plan& plan) {
    table.require("allow", R"(["doc://manual/*"])");
    std::vector<std::string> patterns = table.texts("allow");
    if (patterns.empty() || patterns.size() > max_patterns) table.fail("allow", "needs 1 to 256 patterns");
    for (const std::string& pattern : patterns) {
        if (pattern.size() > max_pattern_size)
            table.fail("allow", "a pattern may have 512 bytes; shorten it");
        if (pattern.contains('{') || pattern.contains("**"))
            table.fail("allow", fmt::format("\"{}\": write one * for each part that varies", pattern));
        if (pattern != "*" &&
            (!pattern.contains(':') || pattern.starts_with(' ') || pattern.starts_with("GET ")))
            table.fail("allow",
                       fmt::format(R"("{}" is no URI; write one such as "doc://manual/*")", pattern));
        for (const Tool& other : plan.tools) {
            if (std::ranges::count(other.allow, pattern) != 0)
                table.fail(
                    "allow",
                    fmt::format("[{}] has \"{}\" too, and a URI can go to only one; narrow one of them",
                                other.sink.table(), pattern));
        }
    }
    return patterns;
}

Tool read_offer(const Table& parent, const std::string& alias, const mcp::OfferInfo& kind, const Plan& plan) {
    Words keys{"server", "trusted", "sum", "timeout"};
    if (kind.defined) keys.insert(keys.end(), {"name", "definition"});
    if (kind.offer == mcp::Offer::tool) keys.insert(keys.end(), {"show", "hide", "show_label", "takes"});
    if (!kind.defined) keys.emplace_back("allow");
    Tool tool{.sink = read_callable(parent, alias, keys, plan), .offer = kind.offer};
    const Table table = parent.table(alias);
    tool.sink.timeout = table.duration("timeout", plan.limits.call_timeout);
    table.require("server", "\"NAME\"");
    tool.server = table.lookup("server", table.text("server"), names_of(plan.servers), "server");
    tool.definition = read_digest(table, "definition");
    if (!kind.defined) tool.allow = read_patterns(table, plan);
    return tool;
}

}  // namespace

void read_offers(const Table& root, Plan& plan) {
    for (const mcp::OfferInfo& kind : mcp::offers) {
        const Table parent = root.table(kind.plural);
        const std::vector<std::string> aliases = parent.keys();
        if (plan.tools.size() + aliases.size() > max_served)
            parent.fail("", "at most 4096 tools are allowed, with prompts and resources");
        for (const std::string& alias : aliases) plan.tools.push_back(read_offer(parent, alias, kind, plan));
    }
}

}  // namespace cordon::inspector
