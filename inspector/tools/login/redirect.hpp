// The browser's way back from the authorization server: to a port on this machine's loopback or, from a
// browser on another machine, as an address that the operator pastes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/sys/fd.hpp"
#include "common/text/url.hpp"

namespace cordon::inspector::oauth {

using Query = std::map<std::string, std::string, std::less<>>;

class Redirect {
public:
    // Listens at the configured URI, or at any free port if that is empty.
    explicit Redirect(const std::string& configured);

    [[nodiscard]] const std::string& uri() const { return uri_; }

    // The query of the first answer that has this `state`. Any program can reach the port, so others are
    // turned away, and the wait goes on.
    [[nodiscard]] Query await(const std::string& state) const;

private:
    std::string uri_;
    Fd listener_;
};

// Nothing if the address has no query, a malformed one, or one that repeats a name.
[[nodiscard]] std::optional<Query> query_of(std::string_view address);

// Through $BROWSER, or the desktop's. Without either it does nothing.
void open_in_browser(const std::string& url);

}  // namespace cordon::inspector::oauth
