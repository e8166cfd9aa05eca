// --resume: fills the new layer with an earlier run's unapplied work, merged with the project as it is now.
#pragma once

#include "bridge/workspace/role.hpp"
#include "bridge/workspace/surveyor/snapshot.hpp"

namespace cordon::workspace {

struct Resume {
    const Places& places;
    Baseline& baseline;
    const Snapshot& snapshot;
    int layers;
    bool is_copy;  // Then the layer holds the whole project, and takes no whiteout.
    Words& notices;

    // From the store at `earlier`.
    void from_store(const std::string& earlier, std::int64_t cut_from) const;
    void from_patch(int file) const;
};

}  // namespace cordon::workspace
