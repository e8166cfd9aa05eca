// What a run may have beyond the four processes and its sandboxes. Each feature has a file in this folder,
// and does nothing in a run that does not need it.
#include "inspector/admit/addresses.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/admit/evidence.hpp"
#include "inspector/admit/launch.hpp"
#include "inspector/admit/ports.hpp"
#include "inspector/admit/relays.hpp"
#include "inspector/admit/screen.hpp"
#include "inspector/baseline/approvers.hpp"
#include "inspector/workspace/attach.hpp"
#include "inspector/workspace/locks.hpp"

namespace cordon::inspector {

void Launch::add_features() {
    add_workspace(*this);
    add_locks(*this);
    Dialer dialer;
    const StartHelper start = [this](Role role) -> Helper& { return start_helper(std::move(role)); };
    Keepers keepers(*this);
    add_couriers(config.plan, plumbing.guard, dialer, start, &keepers);
    add_relays(*this, dialer);
    dialer.start(start);
    add_screen(*this);
    add_ports(*this);
    if (config.plan.baseline.approvers)
        plumbing.guard.give(gatewayd_slot::approvers, listen_for_approvers(folder.id));
    add_evidence(*this);   // It describes what those above have settled.
    add_addresses(*this);  // After that, since the files that it grants are not the operator's.
}

}  // namespace cordon::inspector
