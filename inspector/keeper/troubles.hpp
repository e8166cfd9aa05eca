// What went wrong with a run's keys. The operator is told when it has ended, since an agent may have the
// terminal until then, and may end well although all of its calls failed.
#pragma once

#include <string>
#include <vector>

#include "common/protocol/plan.hpp"
#include "common/sys/filter.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {

class KeyTroubles {
public:
    // A stderr for a keeper.
    [[nodiscard]] Fd hear_keeper();
    // For courier_slot::verdict. `endpoint` is one of the plan's own.
    [[nodiscard]] Fd hear_courier(const Plan& plan, const Endpoint& endpoint);

    // The calls that `take_lines` makes.
    void add_rules(Filter& filter) const;
    [[nodiscard]] std::string take_lines() const;

private:
    struct Courier {
        Fd verdict;
        std::string if_refused, if_lacking_scope;
    };

    std::vector<Fd> keepers_;
    std::vector<Courier> couriers_;
};

}  // namespace cordon::inspector
