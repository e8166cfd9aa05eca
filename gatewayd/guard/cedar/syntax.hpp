// A parsed policy.
#pragma once

#include <string>
#include <vector>

#include "gatewayd/guard/cedar/functions.hpp"
#include "gatewayd/guard/cedar/value.hpp"

namespace cordon::cedar {

// clang-format off
enum class Op : std::uint8_t {
    literal, principal, action, resource, context,
    all, any,  // A whole chain of && or ||, so a long list of alternatives adds no depth.
    if_then_else, set, record, call,
    logical_not, negate, attribute, has, like,
    is,  // A second operand is the group of `is T in group`.
    equal, not_equal, less, less_equal, greater, greater_equal, add, subtract, multiply,
    in, has_tag, get_tag,
    lower_case,  // Not Cedar's own. Of a string, or of each one in a set.
};
// clang-format on

struct Expr {
    Op op = Op::literal;
    std::vector<Expr> operands;
    // record: a key for each operand. attribute, is: the name. has: the path.
    // like: the text before, between and after the wildcards.
    std::vector<std::string> names;
    Value literal = make_bool(false);
    const Function* function = nullptr;
    int height = 1;
    bool converts = false;  // Not Cedar's own. This comparison goes by conversion.hpp.
};

struct Policy {
    std::string id;
    bool permit = false;
    bool asks = false;    // It has the annotation @approval.
    bool shared = false;  // It has @shared.
    Expr condition;       // The scope and every when and unless, joined by &&.
};

}  // namespace cordon::cedar
