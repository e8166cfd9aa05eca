// What differs between a run and a rehearsal. The guard's phases are the same for both.
#pragma once

#include <optional>
#include <string_view>

#include "common/text/failure.hpp"
#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/tools.hpp"

namespace cordon::gatewayd {

class Session;

struct Parts {
    // Called before the guard confines itself.
    void (*prepare)(Session& session);
    // Called once every server has greeted or failed to. Gives a Failure if the guard must not become ready.
    // Its message is empty if the operator has been told already.
    std::optional<Failure> (*review_servers)(const Guard& guard, const Tools& tools);
    // Says why the guard could not start.
    void (*report_failure)(std::string_view message);
    bool admits_input = false;
};

// A run refuses a server that did not greet and a policy with a misspelt forbid, and reports on stderr.
extern const Parts run_parts;

}  // namespace cordon::gatewayd
