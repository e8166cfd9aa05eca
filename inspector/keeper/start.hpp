// The keepers of a run, as the inspector starts them. A run whose secrets cannot change has none.
#pragma once

#include "common/protocol/plan.hpp"
#include "inspector/process.hpp"

namespace cordon::inspector {

struct Run;

class Keepers {
public:
    explicit Keepers(Run& run) : run_(run) {}

    // Marks those of a courier's secrets that a keeper is to supply, and takes their sources out.
    // Returns the courier's channel, or nothing if it needs none.
    [[nodiscard]] Fd take_over(Endpoint& endpoint);
    // For courier_slot::verdict.
    [[nodiscard]] Fd hear_courier(const Endpoint& endpoint);
    // After the last endpoint.
    void start();

private:
    void start_active(const Endpoint& endpoint, Fd channel);

    Run& run_;
    Plan files_;
    Slots channels_;
};

}  // namespace cordon::inspector
