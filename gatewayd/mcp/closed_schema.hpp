// A tool's input schema can say that no other arguments exist. Many servers do not check that, and a rule
// that was written against the schema would then miss what they obey.
#pragma once

#include <string_view>

#include "common/json/json.hpp"

namespace cordon::mcp {

// False if `arguments`, a JSON object, has at any depth a member or an item that the schema rules out, or is
// too large to tell. Types, formats and required members are the server's to check.
[[nodiscard]] bool keeps_within(const json::Value& schema, std::string_view arguments);

}  // namespace cordon::mcp
