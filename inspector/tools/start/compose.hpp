// The configuration of `cordon start`: the agent's profile, fitted to this host and to the user's own set-up.
#pragma once

#include "inspector/tools/profile/profile.hpp"
#include "inspector/tools/start/additions.hpp"
#include "inspector/tools/start/start.hpp"

namespace cordon::inspector::start {

struct Composed {
    std::string toml;
    std::string obstacle;      // Why no run can start, such as a missing key. It does not stop --print.
    profile::Strings notices;  // One line each.
};

[[nodiscard]] Composed compose(const profile::Profile& agent, const fs::path& project,
                               const Additions& additions, const Options& options, const StartOptions& asked);

}  // namespace cordon::inspector::start
