// For the commands that write a configuration from another client's list of servers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "common/protocol/plan.hpp"

namespace cordon::inspector {

enum class LoginNeed : std::uint8_t {
    none,     // It takes calls without a token, or wants a key rather than OAuth.
    stored,   // Write `oauth = true`.
    missing,  // Write `oauth = true`, and have the operator run `cordon login` before a run.
    unknown,  // It could not be asked.
};

// Looks for a login to the server of this name. Without one it asks the server, which is sent no data.
[[nodiscard]] LoginNeed login_need(const std::filesystem::path& state, const std::string& server,
                                   Endpoint endpoint);

}  // namespace cordon::inspector
