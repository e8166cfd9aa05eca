#include "gatewayd/guard/parts.hpp"

#include <fmt/core.h>

#include <string>

#include "common/sys/fd.hpp"
#include "common/text/printable.hpp"
#include "gatewayd/guard/mistakes.hpp"
#include "gatewayd/guard/session.hpp"

namespace cordon::gatewayd {
namespace {

// What the audit can say of the code that a server runs.
std::string evidence_of(const Server& server) {
    if (server.endpoint) return "remote";
    return server.sha256.empty() ? "unmeasured" : "sha256:" + server.sha256;
}

std::optional<Failure> require_sound_servers(const Guard& guard, const Tools& tools) {
    for (std::size_t i = 0; i < guard.plan.servers.size(); ++i) {
        const Server& server = guard.plan.servers[i];
        const mcp::Client& client = tools.clients()[i];
        if (!client.greeted()) {
            return Failure{Ending::refused,
                           fmt::format("server {} did not greet: {}; `cordon check` shows more", server.name,
                                       client.trouble())};
        }
        std::ignore = guard.log.append({.kind = audit::Kind::server,
                                        .sink = server.name,
                                        .detail = evidence_of(server) + " mcp:" + client.version()});
    }
    if (!report_mistakes(find_mistakes(guard.plan, guard.policy, &tools.catalog())))
        return Failure{Ending::bad_configuration, ""};
    return std::nullopt;
}

void print_failure(std::string_view message) {
    write_all(STDERR_FILENO, "cordon: " + printable(message) + '\n');
}

}  // namespace

const Parts run_parts{.prepare = [](Session& session) { session.attach_screen(); },
                      .review_servers = require_sound_servers,
                      .report_failure = print_failure,
                      .admits_input = true};

}  // namespace cordon::gatewayd
