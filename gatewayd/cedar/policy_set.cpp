#include "gatewayd/cedar/cedar.hpp"
#include "gatewayd/cedar/evaluator.hpp"
#include "gatewayd/cedar/parser.hpp"

namespace cordon::cedar {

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
        const auto applies = evaluator.truth(policies_[index]->condition);
        if (!applies) {
            errors.push_back(index);
        } else if (*applies) {
            (policies_[index]->permit ? permits : forbids).push_back(index);
        }
    }
    const bool allowed = forbids.empty() && !permits.empty();
    return {allowed, std::move(allowed ? permits : forbids), std::move(errors)};
}

}  // namespace cordon::cedar
