// Id-mapped mounts: under root, a sandbox uses a granted path as its owner would, with no chown.
#pragma once

#include <sys/types.h>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

struct Ids {
    uid_t uid = 0;
    gid_t gid = 0;

    bool operator==(const Ids&) const = default;
};

// A mount of `source`, not yet attached, in which `owner` and `user` change places: the files of one are the
// other's. Empty without root, or on a file system that has no such mounts.
[[nodiscard]] Fd owned_mount(int source, Ids owner, Ids user);

}  // namespace cordon::inspector
