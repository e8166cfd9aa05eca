// Which tools and models the operator allows at this moment.
#pragma once

#include <algorithm>
#include <set>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"

namespace cordon::gatewayd {

class LiveGate {
public:
    explicit LiveGate(const Plan& plan) {
        for (const Tool& tool : plan.tools) catalog_.insert(tool.sink.alias);
        for (const Model& model : plan.models) catalog_.insert(model.sink.alias);
    }

    [[nodiscard]] bool allows(std::string_view alias) const { return !revoked_.contains(alias); }
    [[nodiscard]] std::int64_t revision() const { return revision_; }

    // Returns a fixed word for what is wrong with the update, or nothing. A wrong one closes everything:
    // the operator wanted a change, and it is not known which.
    std::string_view update(const json::Value& request) {
        revoked_ = catalog_;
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
        return {};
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
