// The cell: PID, mount and time namespaces around bubblewrap, which is its init.
//
// bubblewrap's own --die-with-parent leaves gaps during start-up. As the init of a cell it takes every
// descendant with it at any instant, and it dies with the inspector. The cell's mounts hand it the granted
// paths, which its uid may be unable to reach by name.
#pragma once

#include "inspector/config/config.hpp"
#include "inspector/runtime/bubblewrap/stage.hpp"
#include "inspector/runtime/cgroup.hpp"

namespace cordon::inspector {

// In a new user namespace: keeps the ids that the process had outside.
void map_own_ids(uid_t uid, gid_t gid);

struct Cell {
    Cell(uid_t run_as, gid_t group, const Cgroup& limits);

    [[nodiscard]] std::uint64_t namespaces() const;
    // Runs in the new process, before it becomes bubblewrap.
    void enter() const;

    std::vector<Staged> staged;

private:
    bool root_;
    uid_t uid_;
    gid_t gid_;
    pid_t inspector_;
    const Cgroup& cgroup_;
};

}  // namespace cordon::inspector
