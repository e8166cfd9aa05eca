#include "gatewayd/guard/cedar/parser.hpp"

#include <algorithm>
#include <set>

#include "gatewayd/guard/cedar/expression_parser.hpp"

namespace cordon::cedar {
namespace {

bool is_entity_value(const Value& value) {
    return value.is(Kind::entity);
}

bool is_action_value(const Value& value) {
    return is_entity_value(value) &&
           (value.entity().type == "Action" || value.entity().type.ends_with("::Action"));
}

void parse_annotations(Lexer& in, Policy& policy) {
    std::set<std::string_view> seen;
    while (in.accept("@")) {
        if (in.peek().type != Token::word) in.fail(R"(expected an annotation's name: write @id("name"))");
        if (!seen.insert(in.peek().text).second) in.fail("the policy has this annotation twice: remove one");
        const bool is_id = in.take().text == "id";
        if (!in.accept("(")) continue;
        std::string value = in.take_string();
        if (is_id) policy.id = std::move(value);
        in.expect(")", "after the annotation's value");
    }
    policy.asks = seen.contains("approval");
    policy.shared = seen.contains("shared");
}

// What follows == or in. The scope names entities outright and computes nothing.
Expr parse_scope_target(Lexer& in, Op variable, Op relation) {
    const Token start = in.peek();
    Expr target = ExpressionParser(in).expression();
    const Value& value = target.literal;
    if (variable != Op::action) {
        if (!is_entity_value(value))
            in.fail(start.text, R"(the scope takes one entity here: write Type::"id", or use when)");
    } else if (relation == Op::in && value.is(Kind::set) ? !std::ranges::all_of(value.set(), is_action_value)
                                                         : !is_action_value(value)) {
        in.fail(start.text,
                R"(the scope takes actions here: write Action::"id", or after in a list of them)");
    }
    return target;
}

// Adds the test that one of the three parts of the scope stands for, if it has one.
void parse_scope_part(Lexer& in, std::string_view word, Op variable, Expr& condition) {
    in.expect(word, "here: the scope is (principal, action, resource), in that order");
    Expr test;
    test.operands.push_back({.op = variable});
    if (in.at("is") && variable == Op::action)
        in.fail("the scope cannot test the action with is: use == or in");
    if (in.accept("is")) {
        test.op = Op::is;
        test.names.push_back(ExpressionParser(in).type_name());
        if (in.accept("in")) test.operands.push_back(parse_scope_target(in, variable, Op::in));
    } else if (in.at("==") || in.at("in")) {
        test.op = in.take().text == "in" ? Op::in : Op::equal;
        test.operands.push_back(parse_scope_target(in, variable, test.op));
    } else {
        return;
    }
    condition.operands.push_back(std::move(test));
}

Policy parse_policy(Lexer& in) {
    Policy policy{.condition = {.op = Op::all}};
    parse_annotations(in, policy);
    policy.permit = in.at("permit");
    if (in.at("namespace") || in.at("entity") || in.at("action") || in.at("type")) {
        in.fail("schemas are not supported: keep only permit and forbid policies in this file");
    } else if (in.at("{")) {
        in.fail("schemas and policies in JSON are not supported: write permit and forbid policies as text");
    } else if (!in.accept("permit") && !in.accept("forbid")) {
        in.fail("expected `permit` or `forbid` to start a policy");
    }

    in.expect("(", "to open the scope");
    parse_scope_part(in, "principal", Op::principal, policy.condition);
    in.expect(",", "after the principal, which takes only ==, in or is");
    parse_scope_part(in, "action", Op::action, policy.condition);
    in.expect(",", "after the action, which takes only == or in");
    parse_scope_part(in, "resource", Op::resource, policy.condition);
    in.accept(",");
    in.expect(")", "after the resource, which takes only ==, in or is");

    while (in.at("when") || in.at("unless")) {
        const bool negated = in.take().text == "unless";
        in.expect("{", "to open the condition");
        Expr clause = ExpressionParser(in).expression();
        in.expect("}", "to close the condition, or an operator to continue it");
        if (negated) {
            Expr opposite{.op = Op::logical_not};
            opposite.operands.push_back(std::move(clause));
            clause = std::move(opposite);
        }
        policy.condition.operands.push_back(std::move(clause));
    }
    in.expect(";", "to end the policy, or when or unless to continue it");
    return policy;
}

}  // namespace

std::expected<std::vector<Policy>, SyntaxError> parse_policies(std::string_view source) {
    Lexer in(source);
    std::vector<Policy> policies;
    while (!in.done()) policies.push_back(parse_policy(in));
    if (in.error()) return std::unexpected(*in.error());
    return policies;
}

}  // namespace cordon::cedar
