// Compares the names in one rule with those that this run has.
//
// A name that matches nothing is taken for a misspelling if it is near one that does. In a forbid that
// refuses the run. Any other name may belong to another configuration that shares the policy.
#pragma once

#include "gatewayd/guard/mistakes.hpp"

namespace cordon::gatewayd {

// The input schema of each of Plan::tools. It is null, or the list is empty, where none is known.
using Schemas = std::vector<json::Value>;

// For a `shared` rule, only case and punctuation count as near: "get_user" and "set_user" may be two tools.
[[nodiscard]] std::vector<Mistake> check_rule(const Plan& plan, const cedar::PolicySet& rules,
                                              std::size_t rule, const Schemas& schemas, bool shared);

}  // namespace cordon::gatewayd
