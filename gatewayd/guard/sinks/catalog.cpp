#include "gatewayd/guard/sinks/catalog.hpp"

#include <utility>

#include "gatewayd/mcp/definition.hpp"

namespace cordon::gatewayd {

Catalog::Catalog(const Plan& plan, audit::Log& log) : plan_(plan), log_(log) {
    for (const Tool& tool : plan.tools) {
        const std::string_view name = info(tool.offer).defined ? tool.sink.name : std::string_view();
        by_name_.emplace(std::tuple(tool.server, tool.offer, name), entries_.size());
        entries_.push_back({.pinned = tool.definition});
    }
}

void Catalog::begin_listing(std::size_t server) {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        if (plan_.tools[i].server != server) continue;
        entries_[i].seen_digest.clear();
        entries_[i].invalid = false;
    }
}

void Catalog::see(std::size_t server, mcp::Offer offer, const json::Value& listed, bool mirrors) {
    const auto [first, last] = by_name_.equal_range({server, offer, listed["name"].string()});
    if (keeps_unaliased_ && first == last && unaliased_.size() < 4096 &&
        listed["name"].string().size() <= 128) {
        unaliased_.emplace_back(json::Object{{"server", server},
                                             {"kind", info(offer).noun},
                                             {"name", listed["name"].string()},
                                             {"digest", mcp::digest_of(mcp::pinned_part(listed))},
                                             {"text", mcp::as_text(mcp::pinned_part(listed))}});
    }
    for (auto match = first; match != last; ++match) {
        Entry& entry = entries_[match->second];
        // With one name listed twice, nobody knows which definition a call would meet.
        entry.invalid =
            !entry.seen_digest.empty() || (mirrors && !mcp::has_valid_mirrors(listed["inputSchema"]));
        entry.seen = mcp::pinned_part(listed);
        entry.seen_digest = mcp::digest_of(entry.seen);
    }
}

std::string_view Catalog::fault_of(const Entry& entry) {
    if (entry.seen_digest.empty()) return "missing";
    if (entry.invalid) return "invalid";
    if (entry.seen_digest != entry.pinned) return "changed";
    return "";
}

void Catalog::end_listing(std::size_t server, bool whole) {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        Entry& entry = entries_[i];
        if (plan_.tools[i].server != server || closed_for_good(i)) continue;
        if (whole && entry.pinned.empty()) entry.pinned = entry.seen_digest;
        const std::string_view closed = whole ? fault_of(entry) : "unlisted";
        if (closed.empty()) entry.definition = std::move(entry.seen);
        if (std::exchange(entry.recorded, true) && closed == entry.closed) continue;
        entry.closed = closed;
        if (closed.empty() && !info(plan_.tools[i].offer).defined) continue;
        // A later definition could be made of payload, so only the configured digest is ever written.
        std::ignore = log_.append(
            {.kind = audit::Kind::definition,
             .sink = plan_.tools[i].sink.alias,
             .decision = closed.empty() ? audit::Decision::allow : audit::Decision::deny,
             .reason = closed,
             .detail = plan_.tools[i].definition.empty() ? "unpinned" : plan_.tools[i].definition.c_str()});
    }
}

std::vector<json::Value> Catalog::input_schemas() const {
    std::vector<json::Value> schemas;
    schemas.reserve(entries_.size());
    for (const Entry& entry : entries_) schemas.push_back(entry.definition["inputSchema"]);
    return schemas;
}

json::Array Catalog::listing(mcp::Offer offer) const {
    json::Array tools;
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        if (!entries_[i].closed.empty() || plan_.tools[i].offer != offer) continue;
        json::Value& tool = tools.emplace_back(entries_[i].definition);
        tool.set("name", plan_.tools[i].sink.alias);
        if (offer == mcp::Offer::tool && tool.find("inputSchema") == nullptr)
            tool.set("inputSchema", json::Object{{"type", "object"}});
    }
    return tools;
}

}  // namespace cordon::gatewayd
