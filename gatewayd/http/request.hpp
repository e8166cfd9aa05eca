// Rebuilds an agent's request to an HTTP sink. Nothing passes that is not named here.
#pragma once

#include <expected>
#include <string>
#include <vector>

#include "common/http/rule.hpp"
#include "common/json/json.hpp"

namespace cordon::http {

// What the operator has set for one sink.
struct Terms {
    std::vector<AllowRule> rules;
    // Names of headers, in lower case: the agent's that pass beside the standard ones, and the operator's
    // own.
    std::vector<std::string> passed, fixed;
};

struct Flaw {
    std::string_view why;  // Fixed text.
    std::string
        header;  // The name of the one at fault. It is the agent's own text, so only the agent is told.
};

struct Rebuilt {
    std::string method;
    Target target;
    json::Object headers;  // Lower-case names.
    std::string body;
    std::vector<std::string>
        left_out;  // The first few names of headers that may matter. Only a read has any.
};

// `fields` is "name: value" lines, each ending in LF.
[[nodiscard]] std::expected<Rebuilt, Flaw> rebuild(std::string_view method, std::string_view target,
                                                   std::string_view fields, std::string_view body,
                                                   const Terms& terms);

[[nodiscard]] bool allows(const Terms& terms, std::string_view method, const Target& target);

}  // namespace cordon::http
