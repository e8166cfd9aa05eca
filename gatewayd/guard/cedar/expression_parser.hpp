// Recursive descent over Cedar's expressions, with one function for each level of precedence.
#pragma once

#include <string>

#include "gatewayd/guard/cedar/lexer.hpp"
#include "gatewayd/guard/cedar/syntax.hpp"

namespace cordon::cedar {

// Failures go to the lexer. What is returned after one is meaningless and must not be evaluated.
class ExpressionParser {
public:
    explicit ExpressionParser(Lexer& in) : in_(in) {}

    Expr expression();
    std::string type_name();

private:
    Expr chain(Op op);
    Expr relation();
    Expr sum();
    Expr product();
    Expr unary();
    Expr accesses(Expr owner);
    Expr method(const Token& name, Expr receiver);
    Expr primary();
    Expr integer(const Token& digits, bool negative);
    Expr named();
    Expr record();
    void list(Expr& parent, std::string_view close);
    std::string identifier();
    void attach(Expr& parent, Expr operand);
    Expr wrap(Op op, Expr operand);
    Expr join(Op op, Expr left, Expr right);
    [[nodiscard]] Expr folded(Expr expr) const;

    Lexer& in_;
    int depth_ = 0;
};

}  // namespace cordon::cedar
