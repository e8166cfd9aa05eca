// Reading the kernel's text files, in /proc and in cgroups.
#pragma once

#include <fcntl.h>

#include <string>
#include <vector>

#include "common/sys/fd.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {

// Empty if the file cannot be read.
[[nodiscard]] inline std::string kernel_text(const std::string& path) {
    return read_file(AT_FDCWD, path, 64 << 20).value_or("");
}

// Those of this process's mount namespace.
[[nodiscard]] inline std::vector<proc::Mount> own_mounts() {
    return proc::mounts(kernel_text("/proc/self/mountinfo"));
}

}  // namespace cordon::inspector
