// Ways past the gateway that the configuration opens.
#include <algorithm>

#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {

// A grant is outside the gateway: what passes through one gets no label and no row.
void warn_of_side_doors(const Config& config, Checklist& list) {
    const auto overlap = [](const fs::path& a, const fs::path& b) {
        return is_within(a, b) || is_within(b, a);
    };
    for (const StdioServer& server : config.stdio_servers) {
        const std::string name = "server " + config.plan.servers[server.index].name;
        for (const Grant& grant : server.program.grants) {
            if (std::ranges::any_of(config.agent.grants,
                                    [&](const Grant& view) { return overlap(view.source, grant.source); })) {
                list.warn(name, fmt::format(
                                    "it shares {} with the agent, past every ceiling; keep their files apart",
                                    grant.source.string()));
            }
        }
    }
}

}  // namespace cordon::inspector
