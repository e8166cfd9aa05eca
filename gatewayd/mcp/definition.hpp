// A tool's or a prompt's definition: the part that is pinned, and the headers that it asks HTTP calls to
// carry.
#pragma once

#include "common/json/json.hpp"

namespace cordon::mcp {

// The members that can steer a model or its client. The digest covers them, and the agent sees no others.
[[nodiscard]] json::Value pinned_part(const json::Value& listed);
// Keys are sorted for this alone: a model fills a schema's properties in the order that it is shown.
[[nodiscard]] std::string digest_of(const json::Value& pinned);
// All of it, for the person who pins it.
[[nodiscard]] std::string as_text(const json::Value& pinned);

// Whether each `x-mcp-header` in an input schema follows the stateless revision's rules.
[[nodiscard]] bool has_valid_mirrors(const json::Value& schema);
// The schema reduced to its `x-mcp-header`s and the `properties` that lead to them. Null if it has none.
[[nodiscard]] json::Value mirrored_part(const json::Value& schema);
// Adds the `Mcp-Param-*` lines that the schema asks for.
void mirror_arguments(const json::Value& schema, const json::Value& arguments,
                      std::vector<std::string>& headers);

// "Name: value", with the value in base64 unless it is safe as it stands.
[[nodiscard]] std::string header_line(std::string_view name, std::string_view value);

}  // namespace cordon::mcp
