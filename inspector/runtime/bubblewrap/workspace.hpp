// The mounts that outlast the agent: its private version of the project, and its HOME.
//
// All that the agent writes is in a tmpfs. Root gets an overlay on the project itself. Without root an
// overlay cannot rename folders, and before Linux 6.6 cannot write to a tmpfs, so the project is copied.
#pragma once

#include "inspector/config/config.hpp"
#include "inspector/process.hpp"
#include "inspector/runtime/bubblewrap/owner.hpp"

namespace cordon::inspector {

// Each mount is attached nowhere, and lives as long as its descriptor. One that is not needed is /dev/null.
struct PrivateTree {
    Fd writable = open_null();  // For the sandbox.
    // Read-only, for the collector.
    Fd before = open_null(), after = open_null(), upper = open_null();
};

struct PrivateMounts {
    PrivateMounts(const Config& config, bool with_home, Ids agent, const Waiter& waiter);

    PrivateTree project, repository, home;
    Fd manifest = make_memory_file();
};

}  // namespace cordon::inspector
