// cordon suggest: what stored runs used of a configuration, and so what it could do without.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"

namespace cordon::gatewayd {

class Usage {
public:
    explicit Usage(const Plan& plan) : plan_(plan) {}

    void take(const json::Value& row);

    [[nodiscard]] json::Value as_json() const;
    [[nodiscard]] std::string as_text() const;

private:
    using Segments = std::vector<std::string>;

    struct Use {
        LabelSet labels = 0;
        std::set<std::string> rules;  // The entries of `allow` that were used.
        // With the transcript: for a rule and a number of segments, what those requests' paths have in
        // common.
        std::map<std::pair<std::string, std::size_t>, Segments> paths;
        std::set<std::string> irreducible;  // The rules with a path for which no pattern can be written.
    };

    static void take_request(const HttpSink& sink, std::string_view line, Use& use);
    [[nodiscard]] json::Array suggestions() const;
    void suggest_for(const SinkPlan& sink, const std::vector<std::string>& allow, json::Array& all) const;
    [[nodiscard]] json::Array lower_ceiling(const SinkPlan& sink, const Use& use) const;
    [[nodiscard]] static json::Array narrower_rules(const std::string& rule, const Use& use);

    const Plan& plan_;
    std::map<std::string, Use> uses_;  // By alias, of the sinks that were sent anything.
    std::int64_t runs_ = 0;
};

}  // namespace cordon::gatewayd
