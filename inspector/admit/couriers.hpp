// The roles that reach the network: a courier for each URL, and one dialer. A run with no address has
// neither.
#pragma once

#include "common/text/url.hpp"
#include "inspector/admit/helper.hpp"
#include "inspector/keeper/start.hpp"
#include "inspector/process.hpp"

namespace cordon {
struct Plan;
}

namespace cordon::inspector {

// A run's `start_helper`, or that of `cordon audit export`, which has couriers and no run.
using StartHelper = std::function<Helper&(Role)>;

class Dialer {
public:
    // A channel on which its holder can ask for sockets to this address and no other.
    // A name that is looked up `on_demand` need not resolve for the run to start.
    [[nodiscard]] Fd channel_to(const Address& address, bool on_demand = false);
    // After the last channel.
    void start(const StartHelper& start_helper);

private:
    std::vector<std::string> addresses_;
    Slots slots_;
};

// `user` is the slots of the process that will speak to them. Without `keepers`, each secret is read once.
void add_couriers(const Plan& plan, Slots& user, Dialer& dialer, const StartHelper& start_helper,
                  Keepers* keepers = nullptr);

// The guard's copy of the plan, without the values of headers: one that is written out may be a key too.
[[nodiscard]] Plan without_keys(Plan plan);

}  // namespace cordon::inspector
