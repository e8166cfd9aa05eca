// A few inodes cannot be made private: the one behind every eventfd and epoll, those of the host's
// namespaces, and without root the device nodes. A sandbox could spell data in the ranges of locks on them.
//
// So each is locked for reading, whole, before a sandbox starts. The kernel reports only the oldest lock in
// a query's way, every later read lock succeeds and every write lock fails: no answer depends on a sandbox.
#pragma once

#include <vector>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

// Must outlive the sandbox.
class SharedLocks {
public:
    explicit SharedLocks(bool with_devices);

private:
    std::vector<Fd> held_;
};

}  // namespace cordon::inspector
