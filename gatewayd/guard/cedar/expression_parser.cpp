#include "gatewayd/guard/cedar/expression_parser.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "gatewayd/guard/cedar/evaluator.hpp"

namespace cordon::cedar {
namespace {

struct Spelling {
    std::string_view text;
    Op op;
};

constexpr Spelling relation_spellings[] = {
    {"==", Op::equal},  {"!=", Op::not_equal},     {"<", Op::less}, {"<=", Op::less_equal},
    {">", Op::greater}, {">=", Op::greater_equal}, {"in", Op::in}};
constexpr Spelling variable_spellings[] = {{"principal", Op::principal},
                                           {"action", Op::action},
                                           {"resource", Op::resource},
                                           {"context", Op::context}};
constexpr std::string_view reserved_words[] = {"true", "false", "if",   "then", "else",
                                               "in",   "is",    "like", "has",  "__cedar"};

std::string too_deep_message() {
    return "the expression is more than " + std::to_string(max_nesting) +
           " levels deep: split it over several policies";
}

}  // namespace

// Parentheses deepen the parser but not the tree, and `a + b + c` the tree but not the parser.
// So there are two checks: here and in attach().
Expr ExpressionParser::expression() {
    if (depth_ == max_nesting) {
        in_.fail(too_deep_message());
        return {};
    }
    ++depth_;
    Expr result{.op = Op::if_then_else};
    if (in_.accept("if")) {
        attach(result, expression());
        in_.expect("then", "after the condition of if");
        attach(result, expression());
        in_.expect("else", "and a second value: if always has both");
        attach(result, expression());
    } else {
        result = chain(Op::any);
    }
    --depth_;
    return result;
}

void ExpressionParser::attach(Expr& parent, Expr operand) {
    parent.height = std::max(parent.height, operand.height + 1);
    if (parent.height > max_nesting) in_.fail(too_deep_message());
    parent.operands.push_back(std::move(operand));
}

Expr ExpressionParser::wrap(Op op, Expr operand) {
    Expr result{.op = op};
    attach(result, std::move(operand));
    return result;
}

Expr ExpressionParser::join(Op op, Expr left, Expr right) {
    Expr result = wrap(op, std::move(left));
    attach(result, std::move(right));
    return result;
}

// Builds constant lists and addresses once instead of on every request. One that fails is left as
// it is, because Cedar reports that only if evaluation gets there.
Expr ExpressionParser::folded(Expr expr) const {
    const auto is_literal = [](const Expr& operand) { return operand.op == Op::literal; };
    if (in_.error() || !std::ranges::all_of(expr.operands, is_literal)) return expr;
    const Entities none;
    auto value = Evaluator({}, none).value(expr);
    if (!value) return expr;
    return {.literal = *std::move(value), .height = expr.height};
}

Expr ExpressionParser::chain(Op op) {
    const std::string_view symbol = op == Op::any ? "||" : "&&";
    const auto operand = [&] { return op == Op::any ? chain(Op::all) : relation(); };
    Expr first = operand();
    if (!in_.at(symbol)) return first;
    Expr result = wrap(op, std::move(first));
    while (in_.accept(symbol)) attach(result, operand());
    return result;
}

Expr ExpressionParser::relation() {
    const auto next_relation = [this] {
        return std::ranges::find(relation_spellings, in_.peek().text, &Spelling::text);
    };
    Expr result = sum();
    if (const Spelling* found = next_relation(); found != std::end(relation_spellings)) {
        in_.take();
        result = join(found->op, std::move(result), sum());
    } else if (in_.accept("like")) {
        result = wrap(Op::like, std::move(result));
        result.names = in_.take_pattern();
    } else if (in_.accept("is")) {
        result = wrap(Op::is, std::move(result));
        result.names.push_back(type_name());
        if (in_.accept("in")) attach(result, sum());
    } else if (in_.accept("has")) {
        result = wrap(Op::has, std::move(result));
        const bool quoted = in_.peek().type == Token::string;
        result.names.push_back(quoted ? in_.take_string() : identifier());
        while (!quoted && in_.accept(".")) result.names.push_back(identifier());
    }
    if (next_relation() != std::end(relation_spellings))
        in_.fail("comparisons do not chain: join them with &&");
    return result;
}

Expr ExpressionParser::sum() {
    Expr result = product();
    while (in_.at("+") || in_.at("-")) {
        const Op op = in_.take().text == "+" ? Op::add : Op::subtract;
        result = join(op, std::move(result), product());
    }
    return result;
}

Expr ExpressionParser::product() {
    Expr result = unary();
    while (in_.accept("*")) result = join(Op::multiply, std::move(result), unary());
    return result;
}

Expr ExpressionParser::unary() {
    const bool minus = in_.at("-");
    int count = 0;
    while (count < 4 && in_.accept(minus ? "-" : "!")) ++count;
    if (in_.at("-") || in_.at("!"))
        in_.fail("at most four of either ! or - may stand in a row: add parentheses");
    Expr result;
    if (in_.peek().type == Token::number) {
        // The last sign belongs to the number, or the smallest integer could not be written.
        const Token digits = in_.take();
        const bool negative = minus && !in_.at(".") && !in_.at("[");
        if (negative) --count;
        result = integer(digits, negative);
    } else {
        result = primary();
    }
    result = accesses(std::move(result));
    for (; count > 0; --count) result = wrap(minus ? Op::negate : Op::logical_not, std::move(result));
    return result;
}

Expr ExpressionParser::integer(const Token& digits, bool negative) {
    const std::string text = (negative ? "-" : "") + std::string(digits.text);
    std::int64_t number = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
        in_.fail(digits.text, "the integer does not fit in 64 bits: use a smaller one, or a string");
    }
    return {.literal = make_long(number)};
}

Expr ExpressionParser::accesses(Expr owner) {
    while (in_.at(".") || in_.at("[")) {
        const bool dotted = in_.take().text == ".";
        const Token token = in_.peek();
        if (dotted && token.type == Token::number)
            in_.fail(R"(Cedar has no fractions: write decimal("1.5"))");
        std::string name = dotted ? identifier() : in_.take_string();
        if (!dotted) in_.expect("]", "after the attribute's name");
        if (dotted && in_.accept("(")) {
            owner = method(token, std::move(owner));
        } else {
            owner = wrap(Op::attribute, std::move(owner));
            owner.names.push_back(std::move(name));
        }
    }
    return owner;
}

Expr ExpressionParser::method(const Token& name, Expr receiver) {
    const Op op = name.text == "hasTag" ? Op::has_tag : name.text == "getTag" ? Op::get_tag : Op::call;
    Expr result = wrap(op, std::move(receiver));
    result.function = find_function(name.text);
    if (op == Op::call && (result.function == nullptr || result.function->style == Style::constructor)) {
        in_.fail(name.text, "Cedar has no such method: check its spelling, or match strings with like");
        return {};
    }
    list(result, ")");
    const std::size_t wanted = op == Op::call ? result.function->operands : 2;
    if (result.operands.size() != wanted && (op != Op::call || result.function->style == Style::set_method)) {
        in_.fail(name.text, wanted == 1 ? "this method takes no argument: leave the parentheses empty"
                                        : "this method takes exactly one argument: pass one");
    }
    return result;
}

Expr ExpressionParser::primary() {
    if (in_.peek().type == Token::string) return {.literal = make_string(in_.take_string())};
    if (in_.at("true") || in_.at("false")) return {.literal = make_bool(in_.take().text == "true")};
    if (in_.at("if")) in_.fail("if cannot be an operand: put it in parentheses");
    if (in_.peek().type == Token::word) return named();
    if (in_.accept("{")) return record();
    if (in_.accept("[")) {
        Expr set{.op = Op::set};
        list(set, "]");
        return folded(std::move(set));
    }
    if (!in_.accept("(")) {
        in_.fail("expected an expression: write a value, a variable or a call here");
        return {};
    }
    Expr inner = expression();
    in_.expect(")", "to close the parenthesis");
    return inner;
}

// An entity, a constructor or a variable.
Expr ExpressionParser::named() {
    const Token start = in_.peek();
    std::string name = identifier();
    while (in_.accept("::")) {
        if (in_.peek().type == Token::string) return {.literal = Value(EntityId{name, in_.take_string()})};
        name += "::" + identifier();
    }
    if (in_.accept("(")) {
        Expr call{.op = Op::call, .function = find_function(name)};
        if (call.function == nullptr || call.function->style != Style::constructor) {
            in_.fail(start.text, "Cedar has no such function: use ip, decimal, datetime or duration");
        }
        list(call, ")");
        return folded(std::move(call));
    }
    for (const auto& [text, op] : variable_spellings) {
        if (name == text) return {.op = op};
    }
    in_.fail(start.text,
             R"(unknown variable: use principal, action, resource, context, a "string" or Type::"id")");
    return {};
}

Expr ExpressionParser::record() {
    Expr result{.op = Op::record};
    std::set<std::string> keys;
    while (!in_.at("}")) {
        const Token key = in_.peek();
        result.names.push_back(key.type == Token::string ? in_.take_string() : identifier());
        if (!keys.insert(result.names.back()).second)
            in_.fail(key.text, "the record has this key twice: remove one");
        in_.expect(":", "after the record's key");
        attach(result, expression());
        if (!in_.accept(",")) break;
    }
    in_.expect("}", "or a comma in the record");
    return folded(std::move(result));
}

void ExpressionParser::list(Expr& parent, std::string_view close) {
    while (!in_.at(close)) {
        attach(parent, expression());
        if (!in_.accept(",")) break;
    }
    in_.expect(close, "or a comma in the list");
}

std::string ExpressionParser::type_name() {
    std::string name = identifier();
    while (in_.accept("::")) name += "::" + identifier();
    return name;
}

std::string ExpressionParser::identifier() {
    if (in_.peek().type != Token::word) {
        in_.fail("expected a name: use letters, digits and _, without quotes");
    } else if (std::ranges::count(reserved_words, in_.peek().text) != 0) {
        in_.fail(
            R"(this word is reserved: choose another, or quote an attribute as in x["if"] and x has "if")");
    }
    return std::string(in_.take().text);
}

}  // namespace cordon::cedar
