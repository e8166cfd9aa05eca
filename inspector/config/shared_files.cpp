#include "inspector/config/shared_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/text/failure.hpp"

namespace cordon::inspector {

bool holds_only_programs(const fs::path& path) {
    std::error_code absent;
    const auto has = [&](const char* name) { return fs::exists(fs::symlink_status(path / name, absent)); };
    const bool installation = has("lib") && (has("bin/python3") || has("bin/node")) && !has(".git");
    const bool interpreter = path.filename() == "node" || path.filename().string().starts_with("python");
    const bool executable = fs::is_regular_file(path, absent) && ::access(path.c_str(), X_OK) == 0;
    return is_within(path, "/usr") || installation || (interpreter && executable);
}

namespace {

// The narrower of the two, if one holds the other.
fs::path overlap(const fs::path& first, const fs::path& second) {
    if (is_within(first, second)) return first;
    return is_within(second, first) ? second : fs::path();
}

fs::path shared_data(const Config& config, const StdioServer& server) {
    std::vector<fs::path> views{config.workspace.path};
    for (const Grant& view : config.agent.grants) views.push_back(view.source);
    for (const Grant& grant : server.program.grants) {
        for (const fs::path& view : views) {
            fs::path shared = overlap(view, grant.source);
            if (!shared.empty() && (grant.writable || !holds_only_programs(shared))) return shared;
        }
    }
    return {};
}

// A server with no tools yet has no ceiling to judge by.
bool is_below_the_input(const Plan& plan, std::size_t server) {
    const auto takes_input = [&](const Tool& tool) {
        return tool.server == server && admits(tool.sink.ceiling, plan.input_label);
    };
    return std::ranges::count(plan.tools, server, &Tool::server) != 0 &&
           std::ranges::none_of(plan.tools, takes_input);
}

}  // namespace

std::vector<SharingServer> servers_sharing_files(const Config& config) {
    std::vector<SharingServer> found;
    for (const StdioServer& server : config.stdio_servers) {
        const Server& planned = config.plan.servers[server.index];
        const bool networked = server.network || !planned.destinations.empty();
        const bool writes = std::ranges::any_of(server.program.grants, &Grant::writable);
        const fs::path shared = shared_data(config, server);
        if (shared.empty() || (!networked && !writes)) continue;
        const std::string fact = fmt::format("it shares {} with the agent and has {}", shared.string(),
                                             networked ? "network" : "a write grant");
        if (is_below_the_input(config.plan, server.index)) {
            reject(
                "server {}: {}, but those files are {}, which the ceiling of none of its tools admits; take "
                "the path out of its `read` and `write`, or raise the ceiling",
                planned.name, fact, config.plan.names(config.plan.input_label));
        }
        found.push_back({planned.name, fact + ", so it can send those files with no rule asked and no audit "
                                              "row; keep their files apart"});
    }
    return found;
}

}  // namespace cordon::inspector
