// The functions and methods that depend on their operands alone.
#pragma once

#include <optional>
#include <string_view>

#include "gatewayd/guard/cedar/value.hpp"

namespace cordon::cedar {

// Cedar counts a set method's arguments when it parses, and those of the other two when it evaluates.
enum class Style : std::uint8_t { constructor, extension_method, set_method };

struct Function {
    std::string_view name;
    Style style;
    std::size_t operands;  // One or two; a method's receiver is the first.
    Kind first;
    std::optional<Kind> second;  // Nothing: any kind.
    std::optional<Value> (*body)(const Value&, const Value&);

    // Checks the operands, then runs the body. `right` is null when there is only one.
    [[nodiscard]] std::optional<Value> call(const Value& left, const Value* right) const;
};

[[nodiscard]] const Function* find_function(std::string_view name);

}  // namespace cordon::cedar
