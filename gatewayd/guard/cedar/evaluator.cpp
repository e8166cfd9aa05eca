#include "gatewayd/guard/cedar/evaluator.hpp"

#include <algorithm>
#include <cstring>

#include "common/sys/pace.hpp"
#include "gatewayd/guard/cedar/conversion.hpp"
#include "gatewayd/guard/cedar/extensions.hpp"

namespace cordon::cedar {
namespace {

// Taking each piece at its first place never rules out a match, so nothing is tried twice.
bool matches_pattern(std::string_view text, const std::vector<std::string>& pieces) {
    if (pieces.size() == 1) return text == pieces.front();
    if (!text.starts_with(pieces.front())) return false;
    text.remove_prefix(pieces.front().size());
    for (std::size_t i = 1; i + 1 < pieces.size(); ++i) {
        // Unlike string_view::find, memmem stays linear on text made of near misses.
        const void* found = memmem(text.data(), text.size(), pieces[i].data(), pieces[i].size());
        if (found == nullptr) return false;
        text = {static_cast<const char*>(found) + pieces[i].size(), text.end()};
    }
    return text.ends_with(pieces.back());
}

std::optional<Value> on_numbers(Op op, const Value& left, const Value& right) {
    const bool is_time = left.is(Kind::datetime) || left.is(Kind::duration);
    if (left.kind() != right.kind() || !(is_time || left.is(Kind::integer))) return std::nullopt;
    const Wide a = left.number();
    const Wide b = right.number();
    switch (op) {
        case Op::less: return make_bool(a < b);
        case Op::less_equal: return make_bool(a <= b);
        case Op::greater: return make_bool(a > b);
        case Op::greater_equal: return make_bool(a >= b);
        default: break;
    }
    if (is_time) return std::nullopt;
    return narrow(Kind::integer, op == Op::add ? a + b : op == Op::subtract ? a - b : a * b);
}

std::optional<Wide> in_ten_thousandths(const Value& value) {
    if (value.is(Kind::integer)) return Wide{value.number()} * 10'000;
    if (value.is(Kind::decimal) || value.is(Kind::total)) return value.number();
    return std::nullopt;
}

// A total stands on at least one side.
std::optional<Value> on_total(Op op, const Value& left, const Value& right) {
    const auto a = in_ten_thousandths(left);
    const auto b = in_ten_thousandths(right);
    if (!a || !b) return std::nullopt;
    switch (op) {
        case Op::equal: return make_bool(*a == *b);
        case Op::not_equal: return make_bool(*a != *b);
        case Op::less: return make_bool(*a < *b);
        case Op::less_equal: return make_bool(*a <= *b);
        case Op::greater: return make_bool(*a > *b);
        case Op::greater_equal: return make_bool(*a >= *b);
        case Op::add: return narrow(Kind::total, *a + *b);
        case Op::subtract: return narrow(Kind::total, *a - *b);
        default: return std::nullopt;
    }
}

Value in_lower_case(const Value& value) {
    if (value.is(Kind::string)) return make_string(json::fold_case(value.string()));
    if (!value.is(Kind::set)) return value;
    Set elements;
    for (const Value& element : value.set()) elements.push_back(in_lower_case(element));
    return Value(std::move(elements));
}

std::optional<Value> copy_if_found(const Value* found) {
    return found != nullptr ? std::optional(*found) : std::nullopt;
}

}  // namespace

Evaluator::Evaluator(const Request& request, const Entities& entities)
    : principal_(request.principal),
      action_(request.action),
      resource_(request.resource),
      context_(request.context),
      entities_(entities) {}

std::optional<bool> Evaluator::truth(const Expr& expr) const {
    const auto result = value(expr);
    if (!result || !result->is(Kind::boolean)) return std::nullopt;
    return result->number() != 0;
}

std::optional<Value> Evaluator::value(const Expr& expr) const {
    pace();
    switch (expr.op) {
        case Op::literal: return expr.literal;
        case Op::principal: return principal_;
        case Op::action: return action_;
        case Op::resource: return resource_;
        case Op::context: return context_;
        case Op::all: return chain(expr, false);
        case Op::any: return chain(expr, true);
        case Op::set:
        case Op::record: return collection(expr);
        case Op::call: return call(expr);
        case Op::if_then_else: {
            const auto condition = truth(expr.operands[0]);
            return condition ? value(expr.operands[*condition ? 1 : 2]) : std::nullopt;
        }
        default: break;
    }
    auto left = value(expr.operands[0]);
    if (!left) return std::nullopt;
    if (expr.operands.size() == 1 || expr.op == Op::is) return unary(expr, *left);
    auto right = value(expr.operands[1]);
    if (!right) return std::nullopt;
    if (expr.converts) convert_for_comparison(*left, *right);
    return binary(expr.op, *left, *right);
}

std::optional<Value> Evaluator::chain(const Expr& expr, bool decisive) const {
    for (const Expr& operand : expr.operands) {
        const auto result = truth(operand);
        if (!result) return std::nullopt;
        if (*result == decisive) return make_bool(decisive);
    }
    return make_bool(!decisive);
}

std::optional<Value> Evaluator::collection(const Expr& expr) const {
    Set elements;
    Record members;
    for (const Expr& operand : expr.operands) {
        auto element = value(operand);
        if (!element) return std::nullopt;
        if (expr.op == Op::set) {
            elements.push_back(*std::move(element));
        } else {
            members.emplace_back(expr.names[members.size()], *std::move(element));
        }
    }
    return expr.op == Op::set ? Value(std::move(elements)) : Value(std::move(members));
}

std::optional<Value> Evaluator::call(const Expr& expr) const {
    if (expr.operands.size() != expr.function->operands) return std::nullopt;
    auto left = value(expr.operands[0]);
    if (!left) return std::nullopt;
    if (expr.operands.size() == 1) return expr.function->call(*left, nullptr);
    auto right = value(expr.operands[1]);
    if (!right) return std::nullopt;
    if (expr.converts) convert_for_comparison(*left, *right);
    return expr.function->call(*left, &*right);
}

std::optional<Value> Evaluator::unary(const Expr& expr, const Value& operand) const {
    switch (expr.op) {
        case Op::logical_not:
            if (!operand.is(Kind::boolean)) return std::nullopt;
            return make_bool(operand.number() == 0);
        case Op::lower_case: return in_lower_case(operand);
        case Op::negate: return on_numbers(Op::subtract, make_long(0), operand);
        case Op::attribute: return copy_if_found(attribute(operand, expr.names[0]));
        case Op::has: return has(operand, expr.names);
        case Op::like:
            if (!operand.is(Kind::string)) return std::nullopt;
            return make_bool(matches_pattern(operand.string(), expr.names));
        case Op::is: {
            if (!operand.is(Kind::entity)) return std::nullopt;
            const bool same_type = operand.entity().type == expr.names[0];
            if (!same_type || expr.operands.size() == 1) return make_bool(same_type);
            const auto group = value(expr.operands[1]);
            return group ? in(operand, *group) : std::nullopt;
        }
        default: return std::nullopt;
    }
}

std::optional<Value> Evaluator::binary(Op op, const Value& left, const Value& right) const {
    if (left.is(Kind::total) || right.is(Kind::total)) return on_total(op, left, right);
    switch (op) {
        case Op::equal: return make_bool(left == right);
        case Op::not_equal: return make_bool(left != right);
        case Op::in: return in(left, right);
        case Op::has_tag:
        case Op::get_tag: return tag(op, left, right);
        default: return on_numbers(op, left, right);
    }
}

const Value* Evaluator::attribute(const Value& owner, std::string_view name) const {
    if (owner.is(Kind::record)) return owner.find(name);
    const Entity* entity = owner.is(Kind::entity) ? entities_.find(owner.entity()) : nullptr;
    return entity != nullptr ? entity->attributes.find(name) : nullptr;
}

std::optional<Value> Evaluator::has(const Value& root, const std::vector<std::string>& path) const {
    const Value* owner = &root;
    for (const std::string& name : path) {
        if (!owner->is(Kind::record) && !owner->is(Kind::entity)) return std::nullopt;
        owner = attribute(*owner, name);
        if (owner == nullptr) return make_bool(false);
    }
    return make_bool(true);
}

std::optional<Value> Evaluator::in(const Value& member, const Value& group) const {
    const auto is_entity = [](const Value& candidate) { return candidate.is(Kind::entity); };
    const bool several = group.is(Kind::set);
    if (!is_entity(member) || !(several ? std::ranges::all_of(group.set(), is_entity) : is_entity(group))) {
        return std::nullopt;
    }
    const auto is_named = [&](const Value& entity) {
        return several ? group.contains(entity) : group == entity;
    };
    return make_bool(is_named(member) ||
                     std::ranges::any_of(entities_.ancestors(member.entity()),
                                         [&](const EntityId* id) { return is_named(Value(*id)); }));
}

std::optional<Value> Evaluator::tag(Op op, const Value& owner, const Value& key) const {
    if (!owner.is(Kind::entity) || !key.is(Kind::string)) return std::nullopt;
    const Entity* entity = entities_.find(owner.entity());
    const Value* found = entity != nullptr ? entity->tags.find(key.string()) : nullptr;
    return op == Op::has_tag ? make_bool(found != nullptr) : copy_if_found(found);
}

}  // namespace cordon::cedar
