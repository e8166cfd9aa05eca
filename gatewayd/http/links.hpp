// Which sinks a URL belongs to, and what becomes of the URLs in a reply's headers.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/protocol/plan.hpp"

namespace cordon::http {

class Links {
public:
    explicit Links(const std::vector<HttpSink>& sinks);

    struct Place {
        std::size_t sink;
        std::string rest;  // What follows the sink's URL: nothing, or text that starts with "/" or "?".
    };
    // The longest URL comes first. Paths are compared in their one spelling, if they have one.
    [[nodiscard]] std::vector<Place> places_of(std::string_view url) const;
    [[nodiscard]] std::string url_of(const Place& place) const;

    // A Location header of sink `own`, for an agent that asked at the loopback's URL. Nothing if it leads to
    // no sink.
    [[nodiscard]] std::optional<std::string> on_loopback(std::size_t own, std::string_view location) const;

    // A signature can cover a URL's very spelling. So a redirect is followed as the server spelled it, which
    // gives the agent no say in it.
    void remember_redirect(std::size_t own, std::string_view location);
    [[nodiscard]] std::string as_redirected(const std::string& url) const;

private:
    struct Base {
        std::string origin;
        std::string given_path, normal_path;  // Neither has a slash at its end.
        std::string loopback;
    };
    struct Spelling {
        std::string normal, given;
    };

    // Empty for a reference that is relative to the request's path.
    [[nodiscard]] std::string absolute(std::size_t own, std::string_view location) const;

    std::vector<Base> bases_;
    std::deque<Spelling> redirects_;  // The newest first.
};

}  // namespace cordon::http
