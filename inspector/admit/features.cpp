// Each feature has a file of its own, and does nothing in a run that does not need it.
#include "inspector/admit/features.hpp"

#include "inspector/admit/addresses.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/admit/evidence.hpp"
#include "inspector/admit/ports.hpp"
#include "inspector/admit/relays.hpp"
#include "inspector/admit/runtimes.hpp"
#include "inspector/admit/screen.hpp"
#include "inspector/baseline/approvers.hpp"
#include "inspector/console.hpp"
#include "inspector/workspace/attach.hpp"
#include "inspector/workspace/locks.hpp"

namespace cordon::inspector {
namespace {

void add_outlets(Run& run, Plumbing& plumbing) {
    add_screen(run, plumbing);
    add_ports(run, plumbing);
    add_evidence(run, plumbing);  // Last, since it records what the other features have settled.
}

// Unless it is shown, nobody reads a server's stderr: it may echo what the server was sent.
Pipe make_server_stderr(const Server& server, uid_t owner) {
    return server.show_stderr ? make_stream(owner) : Pipe{.write = open_null()};
}

}  // namespace

void add_features(Run& run, Plumbing& plumbing, const Parts& parts) {
    add_workspace(run, plumbing);
    add_locks(run, plumbing);
    std::ranges::for_each(plumbing.notices, parts.on_notice);
    Dialer dialer;
    const StartHelper start = [&run](Role role) -> Helper& { return run.start_helper(std::move(role)); };
    Keepers keepers(run);
    add_couriers(run.config.plan, plumbing.guard, dialer, start, &keepers);
    add_relays(run, plumbing, dialer);
    dialer.start(start);
    add_agent_terminal(run, plumbing);
    if (run.config.plan.baseline.approvers)
        plumbing.guard.give(gatewayd_slot::approvers, listen_for_approvers(run.folder.id));
    parts.add_outlets(run, plumbing);
    add_addresses(run, plumbing);  // Last, since the files that it grants are not the operator's.
}

Parts real_parts() {
    return {.add_outlets = add_outlets,
            .make_server_stderr = make_server_stderr,
            .on_step = [](std::string_view /*step*/, std::string_view /*detail*/) {},
            .on_notice = [](const std::string& notice) { complain(notice); }};
}

}  // namespace cordon::inspector
