// The variables by which a user's own programs find their way out: a proxy, a private CA, a gateway's
// headers. The couriers take them over, and the agent sees none.
#pragma once

#include "inspector/tools/profile/variables.hpp"

namespace cordon::inspector::start {

// For a table with a `url`. What it already says stays.
void add_route(json::Value& endpoint, const profile::Variables& variables);

// From a variable with one "Name: value" on each line.
void add_headers(json::Value& model, const profile::Variables& variables, const std::string& name);

// All or nothing, and only if it differs. The folders above it are made.
void write_own_file(const fs::path& path, std::string_view text);

}  // namespace cordon::inspector::start
