// The package registries that the user's own clients are set to use, as sinks with `packages`.
#pragma once

#include <string>

#include "inspector/tools/profile/variables.hpp"
#include "inspector/tools/start/views.hpp"

namespace cordon::inspector::start {

// Adds those whose client is installed. What `config` already says of one stays, and `NAME = false` under
// [http] leaves it out. Logins stay in their files, from which the keeper reads them.
void add_registries(json::Value& config, const profile::Variables& variables, Views& views);

// The "key = value" lines of a file such as .npmrc or pip.conf, whatever their section.
[[nodiscard]] profile::Variables read_flat_settings(const fs::path& file);

// Stands between such a file and a key in a secret's source.
inline constexpr const char* flat_source = "--flat";

}  // namespace cordon::inspector::start
