// How a process gives up its privileges for good, before it meets payload or any other untrusted byte.
#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include <optional>

#include "common/sys/filter.hpp"

namespace cordon {

// Only `confine` makes one, so a function that takes it cannot run with privileges.
class Confined {
    Confined() = default;
    friend std::optional<Confined> confine(const Filter& filter);
};

enum class Keep : std::uint8_t { nothing, cap_kill, cap_dac_override };

// If the process is root, it becomes `uid`, with the same number as its gid, no groups, and only the
// capability that `keep` names. Any other keeps none. Either way, it sets no-new-privileges and turns
// non-dumpable.
[[nodiscard]] bool drop_privileges(uid_t uid, Keep keep);

// Installs the filter. Fails unless `drop_privileges` came first.
[[nodiscard]] std::optional<Confined> confine(const Filter& filter);

// What any C++ program needs: a heap that is never executable, a clock, and an exit.
inline constexpr std::array runtime_rules{
    allow(SCMP_SYS(brk)),
    allow(SCMP_SYS(mmap)).bits(2, PROT_EXEC, 0).bits(3, MAP_ANONYMOUS, MAP_ANONYMOUS),
    allow(SCMP_SYS(munmap)),
    allow(SCMP_SYS(mremap)),
    allow(SCMP_SYS(madvise)),
    allow(SCMP_SYS(futex)),
    allow(SCMP_SYS(close)),
    allow(SCMP_SYS(clock_gettime)),
    allow(SCMP_SYS(restart_syscall)),
    allow(SCMP_SYS(exit_group)),
};

}  // namespace cordon
