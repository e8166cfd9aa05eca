// Likely mistakes in a policy, which would otherwise let calls through, or stop them, in silence.
// A sentence holds words of the policy, of the configuration and of the servers' first listings. No server
// has met payload by then.
#pragma once

#include <string>
#include <vector>

#include "gatewayd/guard/policy.hpp"
#include "gatewayd/guard/sinks/catalog.hpp"

namespace cordon::gatewayd {

struct Mistake {
    std::string text;
    bool refuses_run = false;  // A forbid that was meant for this configuration would not hold.
};

// For a run: the names in each rule that match nothing. Without a catalog, no schema is known.
[[nodiscard]] std::vector<Mistake> find_mistakes(const Plan& plan, const Policy& policy,
                                                 const Catalog* catalog);
// For `check` and `try`: those, sinks that nothing permits, and rules for sinks that this run lacks.
[[nodiscard]] std::vector<Mistake> review_policy(const Plan& plan, const Policy& policy,
                                                 const Catalog* catalog);
// Prints them on stderr. False if one of them refuses the run.
[[nodiscard]] bool report_mistakes(const std::vector<Mistake>& mistakes);

// For `check`: the aliases of the sinks to which a rule with @approval can apply.
[[nodiscard]] json::Array asked_by_rule(const Plan& plan, const Policy& policy);

}  // namespace cordon::gatewayd
