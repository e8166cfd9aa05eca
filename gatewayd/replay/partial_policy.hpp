// A policy for calls of which a part is not known: their arguments, or the run's parameters.
// A rule that reads such a part is taken at its mildest. So a denial is certain, and anything else is not.
#pragma once

#include <map>
#include <utility>

#include "gatewayd/guard/policy.hpp"

namespace cordon::gatewayd {

class PartialPolicy final : public Policy {
public:
    explicit PartialPolicy(const Plan& plan);

    // Whether some rule for this sink reads what is not known.
    [[nodiscard]] bool must_guess(const SinkPlan& sink) const;

    bool knows_request = false;  // Of the call that is being judged.

private:
    struct Reads {
        bool request = false, parameters = false, hidden = false;
    };

    [[nodiscard]] std::optional<bool> rule_applies(const cedar::PolicySet& rules, std::size_t rule,
                                                   const cedar::Request& request) const override;
    [[nodiscard]] bool reads_unknown(const cedar::PolicySet& rules, std::size_t rule) const;

    bool knows_parameters_;
    mutable std::map<std::pair<const cedar::PolicySet*, std::size_t>, Reads> reads_;
};

}  // namespace cordon::gatewayd
