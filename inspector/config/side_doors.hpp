// Ways past the gateway that a configuration opens. What passes through one gets no label and no row.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

struct SideDoor {
    std::string server, warning;
};

// /usr, a virtual environment, or an installation of Python or Node: programs, and nobody's data.
[[nodiscard]] bool holds_only_programs(const fs::path& path);

// Each server that can read the agent's files and has somewhere to send them. `run` and `check` both warn.
// Throws a Failure if those files would pass every ceiling that the server has.
[[nodiscard]] std::vector<SideDoor> find_side_doors(const Config& config);

}  // namespace cordon::inspector
