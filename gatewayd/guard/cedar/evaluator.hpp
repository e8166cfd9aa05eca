// Computes the value of an expression for one request.
#pragma once

#include <optional>

#include "gatewayd/guard/cedar/cedar.hpp"
#include "gatewayd/guard/cedar/syntax.hpp"

namespace cordon::cedar {

// An error is an empty result. It says no more than that, so it can never carry payload.
class Evaluator {
public:
    Evaluator(const Request& request, const Entities& entities);

    [[nodiscard]] std::optional<Value> value(const Expr& expr) const;
    [[nodiscard]] std::optional<bool> truth(const Expr& expr) const;

private:
    [[nodiscard]] std::optional<Value> chain(const Expr& expr, bool decisive) const;
    [[nodiscard]] std::optional<Value> collection(const Expr& expr) const;
    [[nodiscard]] std::optional<Value> call(const Expr& expr) const;
    [[nodiscard]] std::optional<Value> unary(const Expr& expr, const Value& operand) const;
    [[nodiscard]] std::optional<Value> binary(Op op, const Value& left, const Value& right) const;
    [[nodiscard]] std::optional<Value> has(const Value& root, const std::vector<std::string>& path) const;
    [[nodiscard]] std::optional<Value> in(const Value& member, const Value& group) const;
    [[nodiscard]] std::optional<Value> tag(Op op, const Value& owner, const Value& key) const;
    [[nodiscard]] const Value* attribute(const Value& owner, std::string_view name) const;

    Value principal_, action_, resource_, context_;
    const Entities& entities_;
};

}  // namespace cordon::cedar
