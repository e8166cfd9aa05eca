#include "common/sys/filter.hpp"

namespace cordon {

Filter::Filter(std::uint32_t default_action)
    : context_(seccomp_init(default_action), seccomp_release),
      good_(context_ &&
            seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0) {}

void Filter::search_as_tree() {
    good_ = good_ && seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2) == 0;
}

void Filter::add(const Rule& rule) {
    // libseccomp gives negative numbers to calls that this architecture lacks.
    if (rule.call < 0) return;
    good_ = good_ && seccomp_rule_add_array(context_.get(), rule.action, rule.call, rule.count,
                                            rule.conditions.data()) == 0;
}

void Filter::add(std::span<const Rule> rules) {
    for (const Rule& rule : rules) add(rule);
}

bool Filter::load() const {
    // Every thread, in case a library has started one.
    return good_ && seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1) == 0 &&
           seccomp_load(context_.get()) == 0;
}

bool Filter::export_to(int fd) const {
    return good_ && seccomp_export_bpf(context_.get(), fd) == 0;
}

}  // namespace cordon
