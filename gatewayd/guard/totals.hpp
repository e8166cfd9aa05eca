// Exact sums of the amounts in a sink's calls, for Cedar's context.totals.
#pragma once

#include <cstdint>
#include <expected>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::gatewayd {

// By the argument's name, in ten-thousandths, as Cedar's decimals are.
using Totals = std::map<std::string, std::int64_t>;

// A JSON number in ten-thousandths, rounded up so that no run of tiny amounts adds up to nothing.
// Nothing if it is negative or too large.
[[nodiscard]] std::optional<std::int64_t> read_amount(std::string_view digits);

// `before` with the amounts that a JSON object holds under these names. The error is fixed text and a name.
[[nodiscard]] std::expected<Totals, std::string> add_amounts(Totals before,
                                                             const std::vector<std::string>& names,
                                                             std::string_view object);

}  // namespace cordon::gatewayd
