// A request's path and query in one spelling. What servers read in different ways is refused, never repaired,
// so that a rule, Cedar and the server all see the same request.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::http {

inline constexpr std::size_t max_target = 8 << 10;

struct QueryParameter {
    std::string name;                  // Decoded, as the value is.
    std::optional<std::string> value;  // Nothing if there is no "=".
};

struct Target {
    std::string path;  // It starts with "/", and holds no "*".
    std::vector<QueryParameter> query;

    [[nodiscard]] std::string text() const;
};

// The error is fixed text. With `wildcards`, as in a rule, "*" stays itself in the path.
[[nodiscard]] std::expected<Target, std::string_view> normalize(std::string_view target,
                                                                bool wildcards = false);

// Some servers take the first of two values and some the last, unless the name says that it is a list. So
// whatever judges one value for each name must refuse such a target.
[[nodiscard]] bool repeats_a_parameter(std::string_view target);

// Whether a field of this name makes web frameworks take the request for one with another method.
[[nodiscard]] bool overrides_method(std::string_view name);

// One name or value of a query or form. Nothing if an escape is malformed.
[[nodiscard]] std::optional<std::string> decode_field(std::string_view text);

// Takes what comes before the first `separator` off the front of `text`, and drops the separator.
std::string_view take_until(std::string_view& text, char separator);

}  // namespace cordon::http
