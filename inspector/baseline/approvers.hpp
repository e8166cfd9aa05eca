// How the baseline's approvers reach another account's run. Its folder is closed to them, so its guard also
// listens on an abstract socket, which anyone can find and which is gone when the run is. The guard hears
// only those whom the kernel names as members of the group.
#pragma once

#include <string>
#include <vector>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

[[nodiscard]] Fd listen_for_approvers(const std::string& run);

// The ids of the live runs that listen, whoever started them. None unless this account is an approver.
[[nodiscard]] std::vector<std::string> runs_for_approvers();

// Empty if that run is not live.
[[nodiscard]] Fd connect_as_approver(const std::string& run);

}  // namespace cordon::inspector
