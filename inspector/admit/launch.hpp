// Builds a run up to the moment before admission. Nothing here reads the input.
#pragma once

#include "inspector/admit/supervisors.hpp"

namespace cordon::inspector {

// It must last until `conclude`. A step that fails leaves its descriptors here, so that every process hears
// the true cause before it sees one of them close.
class Launch {
public:
    // `result` is passed on to the guard.
    Launch(Run& run, Parts parts, Fd result)
        : run_(run), parts_(std::move(parts)), plumbing_{.result = std::move(result)} {}

    // Starts the helpers and the guard, checks the host, and builds the sandboxes. Then it starts the
    // servers, the bridge and the watcher. Last, it verifies that each role is confined, and checks the
    // core handler and the agent's sandbox again. Throws a Failure; `conclude` must follow either way.
    void build();

private:
    void build_sandboxes();
    void start_agent();
    void start_bridge_and_watcher();

    Run& run_;
    const Parts parts_;
    Plumbing plumbing_;
    GuardEnds guard_;
    BridgeEnds bridge_;
};

}  // namespace cordon::inspector
