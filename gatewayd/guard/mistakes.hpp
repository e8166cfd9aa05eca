// Likely mistakes in a policy, which would otherwise let calls through, or stop them, in silence.
#pragma once

#include "gatewayd/guard/policy.hpp"
#include "gatewayd/guard/sinks/catalog.hpp"

namespace cordon::gatewayd {

// For `check`: sinks that nothing permits, and names that match no sink.
[[nodiscard]] std::vector<std::string> doubt_names(const Plan& plan, const Policy& policy);

// For `check` and `run`: attributes that no context has, and arguments that no pinned schema has.
// Without a catalog, no schema is known.
// The sentences hold words of the policy, of the configuration and of pinned definitions, and no others.
[[nodiscard]] std::vector<std::string> doubt_attributes(const Plan& plan, const Policy& policy,
                                                        const Catalog* catalog);

struct Mistake {
    std::string text;
    bool refuses_run = false;
};

[[nodiscard]] std::vector<Mistake> find_mistakes(const Plan& plan, const Policy& policy,
                                                 const Catalog* catalog);
[[nodiscard]] std::vector<Mistake> review_policy(const Plan& plan, const Policy& policy,
                                                 const Catalog* catalog);
// Prints them on stderr. False if one of them refuses the run.
[[nodiscard]] bool report_mistakes(const std::vector<Mistake>& mistakes);

// For `check`: the aliases of the sinks to which a rule with @approval can apply.
[[nodiscard]] json::Array asked_by_rule(const Plan& plan, const Policy& policy);

}  // namespace cordon::gatewayd
