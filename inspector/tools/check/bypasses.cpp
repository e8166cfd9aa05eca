// Ways past the gateway that the configuration or the host opens.
#include <algorithm>

#include "inspector/config/shared_files.hpp"
#include "inspector/host/kernel_files.hpp"
#include "inspector/runtime/bubblewrap/system_secrets.hpp"
#include "inspector/tools/check/checks.hpp"
#include "inspector/verify/proc.hpp"

namespace cordon::inspector {
namespace {

bool hides_processes() {
    const auto mounts = own_mounts();
    const auto top = std::ranges::find(mounts.rbegin(), mounts.rend(), "/proc", &proc::Mount::path);
    return top != mounts.rend() && top->options.contains("hidepid=");
}

}  // namespace

void warn_of_bypasses(const Config& config, Checklist& list) {
    try {
        for (const SharingServer& sharing : servers_sharing_files(config))
            list.warn("server " + sharing.server, sharing.warning);
    } catch (const Failure& failure) {
        list.fail("shared files", failure);
    }
    if (!config.docker || !config.stdio_servers.empty()) {
        for (const fs::path& secret : system_secrets())
            list.pass("hidden",
                      secret.string() + " may hold a secret, so only a grant shows it to a sandbox");
    }
    for (const StdioServer& server : config.stdio_servers) {
        if (!server.network) continue;
        list.warn("network of " + config.plan.servers[server.index].name,
                  "network = true lets it send what it is given anywhere, with no audit row; name its "
                  "destinations, as in network = [\"db.example:5432\"]");
    }
    // No warning, as it holds on nearly every host and matters only on one that is shared.
    list.pass("other accounts",
              hides_processes()
                  ? "hidepid keeps them from a sandbox's command lines, but not from /proc/locks"
                  : "can read a sandbox's command lines and /proc/locks; on a shared host, "
                    "mount /proc with hidepid=2 and a gid= that the operator has");
}

void warn_of_unreadable_files(const Config& /*config*/, const Rehearsal& found, Checklist& list) {
    for (const std::string& warning : found.unreadable) list.warn("granted files", warning);
}

}  // namespace cordon::inspector
