// What a policy names, read from its syntax and without a request's context.
#include <algorithm>

#include "gatewayd/guard/cedar/cedar.hpp"
#include "gatewayd/guard/cedar/evaluator.hpp"

namespace cordon::cedar {
namespace {

bool mentions(const Expr& expr, Op variable) {
    return expr.op == variable || std::ranges::any_of(expr.operands, [variable](const Expr& part) {
               return mentions(part, variable);
           });
}

// The names by which the expression reaches into the context. Nothing if it reads something else.
std::optional<Path> context_path(const Expr& expr) {
    if (expr.op == Op::context) return Path();
    if (expr.op != Op::attribute && expr.op != Op::has) return std::nullopt;
    auto path = context_path(expr.operands[0]);
    if (path) path->insert(path->end(), expr.names.begin(), expr.names.end());
    return path;
}

bool takes_all_arguments(const Expr& expr) {
    const auto path = context_path(expr);
    if (!path) return std::ranges::any_of(expr.operands, takes_all_arguments);
    return expr.op != Op::has && (path->empty() || *path == Path{"arguments"});
}

bool is_comparison(const Expr& expr) {
    return expr.op == Op::equal || expr.op == Op::not_equal || expr.op == Op::in || expr.op == Op::like ||
           (expr.op == Op::call && expr.function->style == Style::set_method);
}

bool reads_arguments(const Expr& expr) {
    const auto path = context_path(expr);
    if (!path) return std::ranges::any_of(expr.operands, reads_arguments);
    return !path->empty() && path->front() == "arguments";
}

// By `==`, `!=` or a method of sets. The other comparisons fail on a value of another type.
bool equates_an_argument(const Expr& expr) {
    return is_comparison(expr) && expr.op != Op::like && expr.op != Op::in && reads_arguments(expr);
}

bool reads_entity_data(const Expr& expr) {
    if (expr.op != Op::attribute && expr.op != Op::has && expr.op != Op::has_tag && expr.op != Op::get_tag)
        return false;
    const Expr& owner = expr.operands[0];
    return owner.op == Op::principal || owner.op == Op::action || owner.op == Op::resource ||
           (owner.op == Op::literal && owner.literal.is(Kind::entity));
}

// A literal, or the elements of one that is a set.
Set values_of(const Expr& expr) {
    if (expr.op != Op::literal) return {};
    return expr.literal.is(Kind::set) ? expr.literal.set() : Set{expr.literal};
}

void gather_comparison(const Expr& expr, Vocabulary& found) {
    for (const Expr& side : expr.operands) {
        const auto path = context_path(side);
        if (path && expr.op == Op::like) found.patterns.emplace_back(*path, expr.names.back());
        for (const Expr& other : expr.operands) {
            for (const Value& value : values_of(other)) {
                if (path && value.is(Kind::string)) found.strings.emplace_back(*path, value.string());
                if (side.op == Op::principal) found.parts.emplace_back("Agent", value);
                if (side.op == Op::action) found.parts.emplace_back("Action", value);
                if (side.op == Op::resource) found.parts.emplace_back("Resource", value);
            }
        }
    }
}

void gather(const Expr& expr, Vocabulary& found) {
    if (auto path = context_path(expr); path && !path->empty())
        found.context_paths.push_back(std::move(*path));
    if (expr.op == Op::attribute || expr.op == Op::has)
        found.attributes.insert(found.attributes.end(), expr.names.begin(), expr.names.end());
    if (expr.op == Op::is) found.types.push_back(expr.names[0]);
    if (is_comparison(expr)) gather_comparison(expr, found);
    if (equates_an_argument(expr)) found.equates_an_argument = true;
    if (reads_entity_data(expr)) found.reads_entity_data = true;
    for (const Value& value : values_of(expr)) {
        if (value.is(Kind::entity)) found.entities.push_back(value.entity());
    }
    for (const Expr& operand : expr.operands) gather(operand, found);
}

// The conditions that must all hold, of those that do not depend on the context.
void gather_fixed_conditions(const Expr& expr, std::vector<const Expr*>& found) {
    if (expr.op == Op::all) {
        for (const Expr& part : expr.operands) gather_fixed_conditions(part, found);
    } else if (!mentions(expr, Op::context)) {
        found.push_back(&expr);
    }
}

std::vector<const Expr*> fixed_conditions(const Policy& policy) {
    std::vector<const Expr*> found;
    gather_fixed_conditions(policy.condition, found);
    return found;
}

void fold_comparisons(Expr& expr, std::span<const Path> paths) {
    for (Expr& operand : expr.operands) fold_comparisons(operand, paths);
    const auto is_named = [paths](const Expr& side) {
        return std::ranges::count(paths, context_path(side).value_or(Path())) != 0;
    };
    if (!is_comparison(expr) || std::ranges::none_of(expr.operands, is_named)) return;
    for (std::string& piece : expr.names) piece = json::fold_case(piece);
    for (Expr& side : expr.operands) {
        Expr folded{.op = Op::lower_case};
        folded.operands.push_back(std::move(side));
        side = std::move(folded);
    }
}

// Which value of an expression helps its rule to apply.
enum class Helps : std::uint8_t { if_true, if_false, either };

Helps for_operand(const Expr& expr, const Expr& operand, Helps whole) {
    if (whole == Helps::either || expr.op == Op::all || expr.op == Op::any) return whole;
    if (expr.op == Op::logical_not) return whole == Helps::if_true ? Helps::if_false : Helps::if_true;
    const bool is_branch = expr.op == Op::if_then_else && &operand != &expr.operands.front();
    return is_branch ? whole : Helps::either;
}

// `if c then a else b` as `c && a || !c && b`, since c helps one branch and is an exception to the other.
// A branch ends up one level deeper, so recursion over the result is bounded by about twice `max_nesting`.
Expr as_two_cases(Expr choice) {
    Expr then{.op = Op::all}, opposite{.op = Op::logical_not}, otherwise{.op = Op::all}, cases{.op = Op::any};
    then.operands.push_back(choice.operands[0]);
    then.operands.push_back(std::move(choice.operands[1]));
    opposite.operands.push_back(std::move(choice.operands[0]));
    otherwise.operands.push_back(std::move(opposite));
    otherwise.operands.push_back(std::move(choice.operands[2]));
    cases.operands.push_back(std::move(then));
    cases.operands.push_back(std::move(otherwise));
    return cases;
}

// A server may convert one argument and not another, so a rule's exceptions must not grow.
void convert_in_comparisons(Expr& expr, Helps helps) {
    // Not where the condition holds an `if` itself, or each level would double the rule's size.
    if (expr.op == Op::if_then_else && helps != Helps::either &&
        !mentions(expr.operands[0], Op::if_then_else))
        expr = as_two_cases(std::move(expr));
    for (Expr& operand : expr.operands) convert_in_comparisons(operand, for_operand(expr, operand, helps));
    const Helps when_equal = expr.op == Op::not_equal ? Helps::if_false : Helps::if_true;
    expr.converts = equates_an_argument(expr) && (helps == when_equal || helps == Helps::either);
}

}  // namespace

Vocabulary PolicySet::vocabulary(std::size_t index) const {
    Vocabulary found;
    gather(policies_[index]->condition, found);
    found.takes_all_arguments = takes_all_arguments(policies_[index]->condition);
    return found;
}

bool PolicySet::may_apply(std::size_t index, const Request& request) const {
    const Entities none;
    const Evaluator evaluator(request, none);
    return std::ranges::all_of(fixed_conditions(*policies_[index]),
                               [&](const Expr* part) { return evaluator.truth(*part).value_or(false); });
}

bool PolicySet::singles_out(std::size_t index, const Request& request) const {
    const Entities none;
    const Evaluator evaluator(request, none);
    bool found = false;
    for (const Expr* part : fixed_conditions(*policies_[index])) {
        const bool holds = evaluator.truth(*part).value_or(false);
        if (part->op == Op::literal && !holds) return false;
        const bool selects = (part->op == Op::equal || part->op == Op::in) &&
                             (mentions(*part, Op::action) || mentions(*part, Op::resource));
        found = found || (selects && holds);
    }
    return found;
}

PolicySet PolicySet::ignoring_case(std::span<const Path> paths) const {
    return with_each_condition([paths](Expr& condition) { fold_comparisons(condition, paths); });
}

PolicySet PolicySet::converting_arguments() const {
    return with_each_condition([](Expr& condition) { convert_in_comparisons(condition, Helps::if_true); });
}

PolicySet PolicySet::with_each_condition(const std::function<void(Expr&)>& change) const {
    PolicySet changed;
    for (const auto& original : policies_) {
        Policy policy = *original;
        change(policy.condition);
        changed.policies_.push_back(std::make_shared<const Policy>(std::move(policy)));
    }
    return changed;
}

}  // namespace cordon::cedar
