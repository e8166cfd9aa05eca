#include "gatewayd/guard/cedar/cedar.hpp"
#include "gatewayd/guard/cedar/evaluator.hpp"
#include "gatewayd/guard/cedar/parser.hpp"

namespace cordon::cedar {

Effect PolicySet::effect(std::size_t index) const {
    if (policies_[index]->permit) return Effect::permit;
    return policies_[index]->asks ? Effect::ask : Effect::forbid;
}

std::optional<bool> PolicySet::applies(std::size_t index, const Request& request) const {
    const Entities none;
    return Evaluator(request, none).truth(policies_[index]->condition);
}

bool PolicySet::is_shared(std::size_t index) const {
    return policies_[index]->shared;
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
