// Requests in Cedar's JSON form, and decisions as text that is easy to compare.
#pragma once

#include <string>

#include "gatewayd/guard/cedar/cedar.hpp"
#include "tests/unit/cedar/entity_json.hpp"

namespace cedar_cases {

inline cordon::cedar::Request read_request(const cordon::json::Value& item) {
    const auto id = [&](const char* key) {
        return cordon::cedar::EntityId{std::string(item[key]["type"].string()),
                                       std::string(item[key]["id"].string())};
    };
    return {id("principal"), id("action"), id("resource"),
            cordon::cedar::from_trusted(item["context"]).value()};
}

// "deny policy1 policy2; errors policy0"
inline std::string verdict(const cordon::cedar::PolicySet& policies, const cordon::cedar::Request& request,
                           const cordon::cedar::Entities& entities = {}) {
    const auto decision = policies.decide(request, entities);
    std::string text = decision.allowed ? "allow" : "deny";
    for (const std::size_t index : decision.reasons) text += " " + policies.name(index);
    if (!decision.errors.empty()) text += "; errors";
    for (const std::size_t index : decision.errors) text += " " + policies.name(index);
    return text;
}

}  // namespace cedar_cases
