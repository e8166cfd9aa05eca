// The fetcher reads one request from stdin, as a JSON object with method, url, headers and body. It writes
// what came back to stdout, as lines of printable ASCII: a name, a space and a value. A name is one of those
// below, or a member of the JSON answer. A list has a line for each of its items.
#pragma once

#include <string_view>

#include "common/protocol/control.hpp"

namespace cordon::fetcher {

inline constexpr int courier_slot = gatewayd_slot::first_courier;

inline constexpr std::string_view status = ":status";
inline constexpr std::string_view trouble = ":trouble";  // In place of all others: why nothing came back.
inline constexpr std::string_view location = ":location";
// From the Bearer challenge of a WWW-Authenticate header.
inline constexpr std::string_view challenged_scope = ":scope";
inline constexpr std::string_view challenged_metadata = ":resource_metadata";

}  // namespace cordon::fetcher
