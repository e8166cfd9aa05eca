// The approver's side of inspector/baseline/approvers.hpp: finding and reaching other accounts' runs.
#pragma once

#include <string>
#include <vector>

#include "common/sys/fd.hpp"

namespace cordon::inspector {

// The ids of the live runs that listen, whoever started them. None unless this account is an approver.
[[nodiscard]] std::vector<std::string> runs_for_approvers();

// Empty if that run is not live.
[[nodiscard]] Fd connect_as_approver(const std::string& run);

}  // namespace cordon::inspector
