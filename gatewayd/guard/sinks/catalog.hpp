// The sinks that servers serve, and whether each one's definition is still the one that was pinned.
#pragma once

#include <map>
#include <tuple>

#include "common/protocol/plan.hpp"
#include "gatewayd/guard/audit/log.hpp"

namespace cordon::gatewayd {

class Catalog {
public:
    Catalog(const Plan& plan, audit::Log& log);

    void begin_listing(std::size_t server);
    void see(std::size_t server, mcp::Offer offer, const json::Value& listed, bool mirrors);
    void end_listing(std::size_t server, bool whole);

    // Why the tool is closed, or nothing. Only "unlisted", a failed listing, is ever undone.
    [[nodiscard]] std::string_view closed(std::size_t tool) const { return entries_.at(tool).closed; }
    [[nodiscard]] bool closed_for_good(std::size_t tool) const {
        return !closed(tool).empty() && closed(tool) != "unlisted";
    }
    [[nodiscard]] const json::Value& definition(std::size_t tool) const {
        return entries_.at(tool).definition;
    }
    [[nodiscard]] const std::string& last_seen(std::size_t tool) const {
        return entries_.at(tool).seen_digest;
    }

    [[nodiscard]] std::vector<json::Value> input_schemas() const;

    // After `keep_unaliased`, the listed definitions that have no alias: {server, kind, name, digest, text}.
    void keep_unaliased() { keeps_unaliased_ = true; }
    [[nodiscard]] const json::Array& unaliased() const { return unaliased_; }

    // What the agent's list of that kind shows: the open sinks, under their aliases.
    [[nodiscard]] json::Array listing(mcp::Offer offer = mcp::Offer::tool) const;

private:
    struct Entry {
        std::string pinned;
        json::Value definition;
        std::string_view closed = "unlisted";
        bool recorded = false;
        // Of the listing under way.
        json::Value seen;
        std::string seen_digest;
        bool invalid = false;
    };

    [[nodiscard]] static std::string_view fault_of(const Entry& entry);

    const Plan& plan_;
    audit::Log& log_;
    std::vector<Entry> entries_;
    bool keeps_unaliased_ = false;
    json::Array unaliased_;
    std::multimap<std::tuple<std::size_t, mcp::Offer, std::string_view>, std::size_t> by_name_;
};

}  // namespace cordon::gatewayd
