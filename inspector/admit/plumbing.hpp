// What the steps of a launch hand to one another. None of it outlasts the launch.
#pragma once

#include "inspector/admit/run.hpp"

namespace cordon::inspector {

using StreamEnds = std::array<Fd, 3>;

// What features add to a run.
struct Plumbing {
    Slots guard, bridge;  // The guard starts right after the features, the bridge after every step.
    Fd result;
    StreamEnds bridge_streams;  // The other ends of the agent's.
    std::vector<Prepared> agent_mounts;
    // When the servers' sandboxes are inspected and still at their gates; then when the agent's is.
    std::vector<std::move_only_function<void()>> with_servers, with_agent;
    std::vector<std::string> notices;  // For the operator.
};

// What differs between a run and a rehearsal.
struct Parts {
    // Joins the run to the operator's terminal and ports, and to its record.
    std::function<void(Run&, Plumbing&)> add_outlets;
    // The guard gets the end that reads, if there is one.
    std::function<Pipe(const Server&, uid_t owner)> make_server_stderr;
    std::function<void(std::string_view step, std::string_view detail)> on_step;
    std::function<void(const std::string&)> on_notice;
};

}  // namespace cordon::inspector
