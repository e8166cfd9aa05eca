// Servers that share files with the agent. What they read there has not passed the gateway, so it gets no
// label and no audit row.
#pragma once

#include "inspector/config/config.hpp"

namespace cordon::inspector {

struct SharingServer {
    std::string server, warning;
};

// /usr, a virtual environment, or an installation of Python or Node: programs, and nobody's data.
[[nodiscard]] bool holds_only_programs(const fs::path& path);

// Each server that can read the agent's files and has somewhere to send them. `run` and `check` both warn.
// Throws a Failure if those files would pass every ceiling that the server has.
[[nodiscard]] std::vector<SharingServer> servers_sharing_files(const Config& config);

}  // namespace cordon::inspector
