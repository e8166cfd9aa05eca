// The changed files and HOME as sinks. The collector counts as the agent, so the guard reads for itself
// which paths a parcel holds, and stores the very bytes that it judged.
#pragma once

#include "common/protocol/collection.hpp"
#include "gatewayd/guard/guard.hpp"

namespace cordon::gatewayd {

class Collection {
public:
    // Only once the agent is dead. `done` gets `completed`, or what went wrong, and never at once.
    Collection(Guard& guard, std::function<void(Ending)> done);

private:
    enum class Part : std::uint8_t { changes, home, none };

    void expect(Part part);
    void receive();
    void judge();
    void settle(Ending ending, Tally::Kept kept);

    Guard& guard_;
    std::function<void(Ending)> done_;
    Ending ending_ = Ending::completed;
    Part part_ = Part::none;
    std::optional<collection::Parcel> parcel_;  // Once it has arrived; its bytes follow.
    std::string bytes_;
    std::size_t received_ = 0;
    Poll collector_;
};

}  // namespace cordon::gatewayd
