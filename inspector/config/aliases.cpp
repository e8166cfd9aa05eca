#include "inspector/config/aliases.hpp"

#include <fmt/core.h>

#include <map>

namespace cordon::inspector {

void check_aliases(const Config& config) {
    const Plan& plan = config.plan;
    std::map<std::string_view, const SinkPlan*> owners;
    for (const SinkPlan* sink : plan.sinks()) {
        // Under another protocol, [terminal] is no sink until `cordon shell` makes it one.
        if (plan.terminal && sink == &*plan.terminal && plan.protocol != Protocol::terminal) continue;
        const auto [owner, is_new] = owners.emplace(sink->alias, sink);
        if (is_new) continue;
        // The built-in sinks come last and differ from each other, so the first owner is the operator's.
        const Table section = config.document.value().table(owner->second->section);
        const std::string other = sink->section.empty() ? "a built-in sink" : '[' + sink->table() + ']';
        section.fail(sink->alias, fmt::format("{} has this alias too; choose another", other));
    }
}

}  // namespace cordon::inspector
