// One entry of an HTTP sink's `allow` list, such as "GET /customers/*".
#pragma once

#include "common/http/target.hpp"

namespace cordon::http {

class AllowRule {
public:
    // The error says what is wrong with the text.
    static std::expected<AllowRule, std::string> parse(std::string_view text);

    // "*" stands for any characters within one segment or query value, and a last segment "**" for all that
    // follows. Neither stands for an encoded slash. A rule with a "?" admits exactly its own parameters.
    [[nodiscard]] bool matches(std::string_view method, const Target& target) const;

private:
    AllowRule() = default;

    std::string method_;
    Target pattern_;
    bool fixes_query_ = false;
};

}  // namespace cordon::http
