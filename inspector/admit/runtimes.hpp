// The one place that chooses the agent's runtime. From here on the launch sees only a Sandbox.
#pragma once

#include "inspector/admit/plumbing.hpp"

namespace cordon::inspector {

struct Runtime {
    // It needs bubblewrap and a cgroup, as every stdio server does.
    bool builds_on_host;
    // Says in the report where `reap` must look.
    void (*describe)(const Config& config, json::Value& report);
    // Starts no program of the operator's.
    std::unique_ptr<Sandbox> (*make)(Run& run, Plumbing& plumbing, Pipe gate);
};

[[nodiscard]] const Runtime& runtime_of(const Config& config);

// Programs reopen their streams as /dev/stdout and the like, which takes permission on the pipe.
[[nodiscard]] Pipe make_stream(uid_t owner);

}  // namespace cordon::inspector
