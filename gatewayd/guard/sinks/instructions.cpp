#include "gatewayd/guard/sinks/instructions.hpp"

#include <algorithm>

#include "common/text/sha256.hpp"

namespace cordon::gatewayd {

Instructions judge_instructions(const Plan& plan, std::size_t server, std::string_view given) {
    const std::string& pin = plan.servers.at(server).instructions;
    const auto is_its_own = [server](const Tool& tool) { return tool.server == server; };
    const auto is_pinned = [server](const Tool& tool) {
        return tool.server == server && !tool.definition.empty();
    };
    const std::string digest = Sha256().add(given).hex();

    if (!pin.empty() && pin != digest) return {"", digest, "changed"};
    if (given.empty()) return {"", digest, "none"};
    if (given.size() > max_instructions) return {"", digest, "too_large"};
    if (std::ranges::none_of(plan.tools, is_its_own)) return {"", digest, "no_tools"};
    // An operator who has pinned a server's tools expects that it can tell the model nothing else.
    if (pin.empty() && std::ranges::any_of(plan.tools, is_pinned)) return {"", digest, "needs_pin"};
    return {std::string(given), digest, pin.empty() ? "unpinned" : "pinned"};
}

}  // namespace cordon::gatewayd
