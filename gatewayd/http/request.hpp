// Rebuilds an agent's request to an HTTP sink. Nothing passes that is not named here.
#pragma once

#include <span>

#include "common/http/rule.hpp"
#include "common/json/json.hpp"

namespace cordon::http {

struct Rebuilt {
    std::string method;
    Target target;
    json::Object headers;  // Lower-case names.
    std::string body;
};

// `head` is "METHOD target", then "name: value" lines, each ending in LF. The error is fixed text.
[[nodiscard]] std::expected<Rebuilt, std::string_view> rebuild(std::string_view head, std::string_view body,
                                                               std::span<const AllowRule> rules);

}  // namespace cordon::http
