#include "inspector/config/parameters.hpp"

#include <set>

#include "common/text/failure.hpp"
#include "common/text/suggest.hpp"

namespace cordon::inspector {

void set_parameters(Plan& plan, const std::vector<std::string>& settings) {
    constexpr std::size_t max_value = 4096;
    Words names;
    for (const Parameter& parameter : plan.parameters) names.emplace_back(parameter.name);
    std::set<std::string> given;
    for (const std::string& setting : settings) {
        const std::size_t split = setting.find('=');
        if (split == setting.npos) reject("--set takes NAME=VALUE, such as --set customer=c-17");
        const std::string name = setting.substr(0, split);
        const auto parameter = std::ranges::find(plan.parameters, name, &Parameter::name);
        if (parameter == plan.parameters.end())
            reject("--set {}: policy.params has no such name; {}", name, suggest(name, names));
        if (!given.insert(name).second) reject("--set {} is given twice; keep one", name);
        parameter->value = setting.substr(split + 1);
        // An unset shell variable must not become a value that a rule could match.
        if (parameter->value.empty() || parameter->value.size() > max_value) {
            reject("--set {}: give a value of 1 to {} bytes", name, max_value);
        }
    }
    for (const Parameter& parameter : plan.parameters) {
        if (!given.contains(parameter.name))
            reject("the policy needs a value for {0}; add --set {0}=VALUE", parameter.name);
    }
}

}  // namespace cordon::inspector
