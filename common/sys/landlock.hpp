// A Landlock ruleset: of the rights that it handles, only those granted remain.
#pragma once

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

#include <cstdint>

#include "common/sys/fd.hpp"

namespace cordon {

class Landlock {
public:
    static constexpr std::uint64_t refer = 1U << 13;     // From ABI 2.
    static constexpr std::uint64_t truncate = 1U << 14;  // From ABI 3.
    static constexpr std::uint64_t everything = (truncate << 1) - 1;

    // 0 where the kernel has no Landlock.
    static int abi() {
        const long version =
            ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
        return version < 0 ? 0 : static_cast<int>(version);
    }

    explicit Landlock(std::uint64_t rights) {
        const int version = abi();
        handled_ = rights & ~(version < 3 ? truncate : 0) & ~(version < 2 ? refer : 0);
        ruleset_.reset(
            static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled_, sizeof handled_, 0)));
    }

    [[nodiscard]] bool grant(int beneath, std::uint64_t rights) const {
        const landlock_path_beneath_attr rule{.allowed_access = rights & handled_, .parent_fd = beneath};
        return ::syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    }

    // Needs no-new-privileges.
    [[nodiscard]] bool enforce() const {
        return ::syscall(SYS_landlock_restrict_self, ruleset_.get(), 0) == 0;
    }

private:
    std::uint64_t handled_;
    Fd ruleset_;
};

}  // namespace cordon
