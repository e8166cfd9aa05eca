// What the organisation's baseline puts in force.
#include "inspector/baseline/baseline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "inspector/tools/check/checks.hpp"

namespace cordon::inspector {

void describe_baseline(const Config& config, Checklist& list) {
    if (!config.baseline) return;
    const Baseline& baseline = *config.baseline;
    const Table& written = baseline.document;
    list.pass("baseline", fmt::format("{}, sha256 {}", baseline_path, baseline.sha256));
    if (baseline.min_label) list.pass("baseline min_label", "every run holds " + baseline.min_label->name);
    if (!baseline.exclude.empty())
        list.pass("baseline exclude", fmt::format("always hidden: {}", fmt::join(baseline.exclude, ", ")));
    for (const BaselinePlan::PolicyFile& file : baseline.for_guard.policy)
        list.pass("baseline policy",
                  fmt::format("{} must permit too, for {}", file.path, config.plan.account));
    if (baseline.for_guard.approvers) {
        list.pass("baseline approvers", fmt::format("members of {} decide, and {} does not",
                                                    written.text("approvers"), config.plan.account));
    }
    const Plan scale{.labels = baseline.labels};
    for (const Destination& entry : baseline.destinations)
        list.pass("baseline destination",
                  fmt::format("{} may get {}", entry.name, scale.names(entry.ceiling)));
    list.pass("baseline destination", "any that is not listed may get public");
    list.pass("baseline allow", baseline.allow.empty() ? "no key that weakens a run"
                                                       : fmt::format("{}", fmt::join(baseline.allow, ", ")));
    if (baseline.telemetry) list.pass("baseline telemetry", "rows go to " + baseline.telemetry->url);
}

}  // namespace cordon::inspector
