// What a run may have beyond the four processes and its sandboxes. Each feature has a file in this folder,
// and does nothing in a run that does not need it.
#include "inspector/admit/collector.hpp"
#include "inspector/admit/couriers.hpp"
#include "inspector/admit/evidence.hpp"
#include "inspector/admit/launch.hpp"
#include "inspector/admit/relays.hpp"
#include "inspector/admit/screen.hpp"

namespace cordon::inspector {

void Launch::add_features() {
    add_collector(*this);
    Dialer dialer;
    add_couriers(*this, dialer);
    add_relays(*this, dialer);
    dialer.start(*this);
    add_screen(*this);
    add_evidence(*this);  // Last: it describes what the others have settled.
}

}  // namespace cordon::inspector
