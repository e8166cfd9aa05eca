// Which tools, models and HTTP sinks the operator allows at this moment.
#pragma once

#include <algorithm>
#include <set>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"

namespace cordon::gatewayd {

class AllowList {
public:
    explicit AllowList(const Plan& plan) {
        for (const SinkPlan* sink : plan.sinks()) {
            if (sink->callable) catalog_.insert(sink->alias);
        }
    }

    [[nodiscard]] bool allows(std::string_view alias) const { return !revoked_.contains(alias); }
    [[nodiscard]] std::int64_t revision() const { return revision_; }

    void close() { revoked_ = catalog_; }

    // Returns a fixed word for what is wrong with the update, or nothing. A wrong one closes everything:
    // the operator wanted a change, and it is not known which.
    std::optional<std::string_view> update(const json::Value& request) {
        close();
        const auto revision = request["revision"].integer();
        const json::Array& allow = request["allow"].array();
        if (!revision || !request["allow"].is_array() || request.object().size() != 2) return "malformed";
        if (*revision <= revision_) return "stale";
        if (!std::ranges::all_of(allow,
                                 [this](const auto& alias) { return catalog_.contains(alias.string()); })) {
            return "unknown_alias";
        }
        for (const json::Value& alias : allow) revoked_.erase(std::string(alias.string()));
        revision_ = *revision;
        return std::nullopt;
    }

    // For the audit: the aliases now allowed, joined by commas.
    [[nodiscard]] std::string allowed() const {
        std::string list;
        for (const std::string& alias : catalog_) {
            if (allows(alias)) list.append(list.empty() ? "" : ",").append(alias);
        }
        return list;
    }

private:
    std::set<std::string, std::less<>> catalog_, revoked_;
    std::int64_t revision_ = 0;
};

}  // namespace cordon::gatewayd
