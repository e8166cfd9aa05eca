// Follows a profile's rows to the provider, and the key or login, that the user's variables select.
#pragma once

#include "inspector/tools/profile/profile.hpp"
#include "inspector/tools/profile/variables.hpp"

namespace cordon::inspector::profile {

struct Choice {
    json::Value models, env;
    json::Value after;    // What to set in each file of settings, by its name.
    std::string missing;  // What the user must do, if no row has a key.
    std::string login;    // The variable that holds a subscription's token, if one is used.
    std::string expires;  // When that ends, in milliseconds since 1970, if that is known.
};

// A secret that came from a file becomes the command that reads it there. Rejects if a row refuses.
[[nodiscard]] Choice choose(const Profile& profile, Variables variables);

}  // namespace cordon::inspector::profile
