#include "inspector/baseline/obey.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "inspector/baseline/baseline.hpp"
#include "inspector/baseline/ceilings.hpp"
#include "inspector/baseline/exclusions.hpp"
#include "inspector/baseline/weakening_keys.hpp"
#include "inspector/console.hpp"

namespace cordon::inspector {
namespace {

bool is_selftest_process = false;

// From the kernel's uid, since $USER is whatever its owner says.
std::string account_name() {
    const passwd* account = ::getpwuid(::geteuid());
    return account != nullptr ? printable(account->pw_name) : std::to_string(::geteuid());
}

void check_ranks(const Baseline& baseline, const Config& config) {
    for (const Label& theirs : baseline.labels) {
        const auto ours = std::ranges::find(config.plan.labels, theirs.name, &Label::name);
        if (ours == config.plan.labels.end() || ours->rank == theirs.rank) continue;
        reject("{}: the baseline gives {} the rank {}; give it the same in {}",
               baseline.document.table("labels").table("custom").origin(theirs.name), theirs.name,
               theirs.rank, config.document.value().table("labels").table("custom").origin(theirs.name));
    }
}

void apply_min_label(const Baseline& baseline, Config& config) {
    if (!baseline.min_label) return;
    const Label& least = *baseline.min_label;
    Plan& plan = config.plan;
    const auto known = std::ranges::find(plan.labels, least.name, &Label::name);
    if (known == plan.labels.end()) {
        baseline.forbid("min_label", fmt::format("the baseline's least label is {0}; add {0} = {1} under "
                                                 "[labels.custom] in {2}",
                                                 least.name, least.rank, config.file.string()));
    }
    const Label& input = plan.labels.at(std::countr_zero(plan.input_label));
    if (input.name != least.name && input.rank <= least.rank) {
        baseline.forbid(
            "min_label",
            fmt::format("the baseline's least label is {0}, and labels.input ({1}) is {2}; write "
                        "input = \"{0}\", or a higher label",
                        least.name, config.document.value().table("labels").origin("input"), input.name));
    }
    // A rule that looks for this label must find it in a run that claims a higher one.
    if (least.rank > 0) plan.input_label |= LabelSet{1} << (known - plan.labels.begin());
}

void apply_oversight(const Baseline& baseline, Plan& plan) {
    plan.baseline = baseline.for_guard;
    // The organisation chose its approvers, so they may see any call, unless the configuration says less.
    if (plan.baseline.approvers && !plan.approvals) plan.approvals = Approvals{.ceiling = ~LabelSet{0}};
    if (!baseline.telemetry) return;
    if (plan.telemetry && plan.telemetry->url != baseline.telemetry->url) {
        complain(
            fmt::format("warning: {}: rows go to the baseline's collector, and not to the configuration's",
                        baseline.document.origin("telemetry")));
    }
    plan.telemetry = baseline.telemetry;
}

}  // namespace

void exempt_selftest_process() {
    is_selftest_process = true;
}

void obey_baseline(Config& config) {
    config.plan.account = account_name();
    if (is_selftest_process) return;
    std::optional<Baseline> baseline = load_baseline();
    if (!baseline) return;
    check_weakening_keys(*baseline, config.document.value());
    check_ranks(*baseline, config);
    apply_min_label(*baseline, config);
    check_ceilings(*baseline, config);
    limit_releases(*baseline, config);
    apply_exclusions(*baseline, config);
    apply_oversight(*baseline, config.plan);
    config.baseline = std::make_shared<const Baseline>(std::move(*baseline));
}

}  // namespace cordon::inspector
