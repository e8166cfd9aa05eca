// No sequence of bytes and delays keeps a run alive past its lease or deadline, or ends it as a success.
#include "watcher/lease.hpp"

#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_lease(std::string_view input) {
    Choices choices{input};
    const Millis deadline(choices.byte() * 100);
    watcher::Lease lease{.deadline = deadline};
    Millis time{};
    Millis pulsed = deadline;  // Before the first pulse only the deadline counts.
    while (!choices.rest.empty()) {
        time += Millis(choices.byte() * 10);
        const std::uint8_t kind = choices.byte() % 4;
        const int heard = kind == 0   ? signal_byte::pulse
                          : kind == 1 ? no_byte_yet
                          : kind == 2 ? no_more_bytes
                                      : choices.byte();
        const Ending before = lease.ending;
        lease = watcher::step(lease, heard, time);
        const bool alive = before == Ending::running && time < deadline && time < pulsed + lease_term &&
                           (heard == signal_byte::pulse || heard == no_byte_yet);
        HOLDS((lease.ending == Ending::running) == alive);
        HOLDS(before == Ending::running || lease.ending == before);
        HOLDS(info(lease.ending).exit_code >= 4 && lease.deadline == deadline);
        if (heard == signal_byte::pulse) pulsed = time;
        HOLDS(!alive || lease.due() == std::min(deadline, pulsed + lease_term));
    }
}

Seeds lease_seeds() {
    return {"z\x19\4\x19\4\xc7\1\1\4", "z\x19\4\1\3\1"};
}

const Target lease_target("lease", check_lease, lease_seeds);

}  // namespace
}  // namespace cordon::fuzz
