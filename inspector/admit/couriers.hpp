// The roles that reach the network: a courier for each URL, and one dialer. A run with no address has
// neither.
#pragma once

#include "common/text/url.hpp"
#include "inspector/process.hpp"

namespace cordon {
struct Plan;
}

namespace cordon::inspector {

class Launch;

class Dialer {
public:
    // A channel on which its holder can ask for sockets to this address and no other.
    [[nodiscard]] Fd channel_to(const Address& address);
    // After the last channel.
    void start(Launch& run);

private:
    std::vector<std::string> addresses_;
    Slots slots_;
};

void add_couriers(Launch& run, Dialer& dialer);

// The guard's copy of the plan, without the values of headers: one that is written out may be a key too.
[[nodiscard]] Plan without_keys(Plan plan);

}  // namespace cordon::inspector
