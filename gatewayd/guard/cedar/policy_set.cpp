#include <algorithm>

#include "gatewayd/guard/cedar/cedar.hpp"
#include "gatewayd/guard/cedar/evaluator.hpp"
#include "gatewayd/guard/cedar/parser.hpp"

namespace cordon::cedar {
namespace {

void gather_entities(const Value& value, Vocabulary& found) {
    if (value.is(Kind::entity)) found.entities.push_back(value.entity());
    if (!value.is(Kind::set)) return;
    for (const Value& element : value.set()) gather_entities(element, found);
}

// The names by which the expression reaches into the context. Nothing if it reads something else.
std::optional<std::vector<std::string>> context_path(const Expr& expr) {
    if (expr.op == Op::context) return std::vector<std::string>();
    if (expr.op != Op::attribute && expr.op != Op::has) return std::nullopt;
    auto path = context_path(expr.operands[0]);
    if (path) path->insert(path->end(), expr.names.begin(), expr.names.end());
    return path;
}

void gather(const Expr& expr, Vocabulary& found) {
    if (auto path = context_path(expr); path && !path->empty())
        found.context_paths.push_back(std::move(*path));
    if (expr.op == Op::attribute || expr.op == Op::has)
        found.attributes.insert(found.attributes.end(), expr.names.begin(), expr.names.end());
    gather_entities(expr.literal, found);
    for (const Expr& operand : expr.operands) gather(operand, found);
}

bool reads_context(const Expr& expr) {
    return expr.op == Op::context || std::ranges::any_of(expr.operands, reads_context);
}

bool may_hold(const Expr& expr, const Evaluator& evaluator) {
    if (!reads_context(expr)) return evaluator.truth(expr).value_or(false);
    return expr.op != Op::all ||
           std::ranges::all_of(expr.operands, [&](const Expr& part) { return may_hold(part, evaluator); });
}

}  // namespace

Vocabulary PolicySet::vocabulary(std::size_t index) const {
    Vocabulary found;
    gather(policies_[index]->condition, found);
    return found;
}

Effect PolicySet::effect(std::size_t index) const {
    if (policies_[index]->permit) return Effect::permit;
    return policies_[index]->asks ? Effect::ask : Effect::forbid;
}

std::optional<bool> PolicySet::applies(std::size_t index, const Request& request) const {
    const Entities none;
    return Evaluator(request, none).truth(policies_[index]->condition);
}

bool PolicySet::may_apply(std::size_t index, const Request& request) const {
    const Entities none;
    return may_hold(policies_[index]->condition, Evaluator(request, none));
}

std::expected<void, SyntaxError> PolicySet::add(std::string_view source) {
    auto parsed = parse_policies(source);
    if (!parsed) return std::unexpected(std::move(parsed.error()));
    for (Policy& policy : *parsed) policies_.push_back(std::make_shared<const Policy>(std::move(policy)));
    return {};
}

std::string PolicySet::name(std::size_t index) const {
    const std::string& id = policies_[index]->id;
    return id.empty() ? "policy" + std::to_string(index) : id;
}

Decision PolicySet::decide(const Request& request, const Entities& entities) const {
    const Evaluator evaluator(request, entities);
    std::vector<std::size_t> permits, forbids, errors;
    for (std::size_t index = 0; index < policies_.size(); ++index) {
        const auto holds = evaluator.truth(policies_[index]->condition);
        if (!holds) {
            errors.push_back(index);
        } else if (*holds && policies_[index]->permit) {
            permits.push_back(index);
        } else if (*holds) {
            forbids.push_back(index);
        }
    }
    const bool allowed = forbids.empty() && !permits.empty();
    return {allowed, std::move(allowed ? permits : forbids), std::move(errors)};
}

}  // namespace cordon::cedar
