#include "common/sys/confine.hpp"

#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace cordon {

bool drop_privileges(uid_t uid, Keep keep) {
    const bool root = ::geteuid() == 0;
    if (root) {
        for (cap_value_t capability = 0; capability < cap_max_bits(); ++capability) {
            if (::prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) != 0) return false;
        }
        // Both keep the permitted set across the change, for the next step to narrow.
        if (cap_setgroups(uid, 0, nullptr) != 0 || cap_setuid(uid) != 0) return false;
    }
    const char* capabilities = "=";
    if (root && keep == Keep::cap_kill) capabilities = "cap_kill=ep";
    if (root && keep == Keep::cap_dac_override) capabilities = "cap_dac_override=ep";
    const std::unique_ptr<_cap_struct, int (*)(void*)> kept(cap_from_text(capabilities), cap_free);
    // A change of uid resets dumpable, so that comes last.
    return kept && cap_set_proc(kept.get()) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}

std::optional<Confined> confine(const Filter& filter) {
    const bool dropped = ::geteuid() != 0 && ::prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) == 0;
    if (!dropped || !filter.load()) return std::nullopt;
    return Confined{};
}

}  // namespace cordon
