// Points the URLs of configured sinks, where a reply names them, back at the agent's loopback.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/protocol/plan.hpp"

namespace cordon::http {

// For the replies of one sink.
class Links {
public:
    Links(const std::vector<HttpSink>& sinks, const HttpSink& own);

    // A Location header for the agent. Nothing if it leads to no sink.
    [[nodiscard]] std::optional<std::string> location(std::string_view given) const;

    // Takes from `text` what can be passed on, and leaves an end that may be the start of a URL, unless
    // `last`.
    [[nodiscard]] std::string rewrite(std::string& text, bool last) const;

private:
    struct Swap {
        std::string from, to;
    };

    std::string scheme_, origin_;
    std::vector<Swap> bases_;      // A sink's URL and its loopback URL, with no slash at the end.
    std::vector<Swap> spellings_;  // Of those in JSON and HTML. In both lists the longest is first.
};

}  // namespace cordon::http
