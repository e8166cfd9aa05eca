// What every sandbox has, whatever it is granted: the host's programs, and what they need to run.
#pragma once

#include "inspector/runtime/bubblewrap/stage.hpp"
#include "inspector/runtime/bubblewrap/system_secrets.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {

struct System {
    bool host_network = false;
    std::vector<std::string> destinations;
    std::string cgroup;  // The name of the sandbox's own.
    bool own_devices = false;
    bool tty = false;
    std::vector<fs::path> secrets = system_secrets();

    // Makes the sandbox's root folder.
    void operator()(Stage& stage, const fs::path& root) const;
    [[nodiscard]] std::vector<ExpectedMount> mounts() const;
};

// Only the host's root can. Anyone else's sandboxes have to share the host's nodes.
[[nodiscard]] bool can_make_devices();

// The host's paths that every sandbox is shown.
[[nodiscard]] const std::vector<fs::path>& system_paths();

// An empty file in that root folder.
inline constexpr const char* empty_file = ".cordon/empty";

}  // namespace cordon::inspector
