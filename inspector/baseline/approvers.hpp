// How the baseline's approvers reach another account's run. Its folder is closed to them, so its guard also
// listens on an abstract socket, which anyone can find and which is gone when the run is. The guard hears
// only those whom the kernel names as members of the group.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

inline constexpr std::string_view approvers_prefix = "cordon-approvers-";

struct ApproversAddress {
    explicit ApproversAddress(const std::string& run) {
        const std::string name = std::string(approvers_prefix) + run;
        size += name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
    }
    [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

    sockaddr_un address{.sun_family = AF_UNIX};
    std::size_t size = offsetof(sockaddr_un, sun_path) + 1;
};

[[nodiscard]] Fd listen_for_approvers(const std::string& run);

}  // namespace cordon::inspector
