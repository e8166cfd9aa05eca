// The recipients of a call, for Cedar's context.addresses and context.domains.
#pragma once

#include <expected>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd {

using Addresses = std::set<std::string>;  // In lower case.

inline constexpr std::size_t max_addresses = 10'000;

// From `a@b.example, "Doe, Jo" <jo@c.example>`. Mail programs disagree about comments, groups, routes, quoted
// mailboxes and encoded words, so a text that has one gives nothing, as does any other that is no such list.
[[nodiscard]] std::optional<Addresses> parse_addresses(std::string_view text);

// Those in the arguments that the sink's `addresses` names, and in "cc" and "bcc". A name may be a path such
// as "message.to", which goes through lists. Nothing for a sink without that key. The error is a fixed
// sentence.
[[nodiscard]] std::expected<std::optional<Addresses>, std::string> read_addresses(const Sink& sink,
                                                                                  const Request& request);

}  // namespace cordon::gatewayd
