// baseline: a baseline is either refused with its file and line, or each of its entries speaks for its own
// place. exported: whatever that file holds, the ranges that are read from it are in order and apart.
#include <algorithm>

#include "common/protocol/exported.hpp"
#include "common/text/failure.hpp"
#include "inspector/baseline/baseline.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_baseline(std::string_view text) try {
    const inspector::Baseline baseline =
        inspector::read_baseline(inspector::Table::parse(std::string(text), "/usr/share/baseline.toml"));
    for (const inspector::Destination& entry : baseline.destinations) {
        const auto entries = inspector::entries_for(baseline.destinations, entry.place);
        HOLDS(entries.front() != nullptr && std::ranges::count(entries, &entry) == 1);
    }
} catch (const Failure& failure) {
    HOLDS(failure.ending == Ending::bad_configuration &&
          failure.message.starts_with("/usr/share/baseline.toml:"));
}

Seeds baseline_seeds() {
    return {
        "min_label = 'x'\nexclude = ['*.a']\napprovers = '7'\nallow = ['sandbox.cgroup']\nlabels.custom.x = "
        "4\n",
        "[destinations]\n'https://a.invalid/b/' = 'pii'\n'a.invalid:443' = ['mnpi']\n'/srv/a' = 'public'\n"
        "[telemetry]\notlp = 'http://a.invalid'\n"};
}

void check_exported(std::string_view text) {
    std::int64_t before = -2;
    for (const exported::Rows& rows : exported::read_lines(text)) {
        HOLDS(rows.first - 1 > before && rows.last >= rows.first);
        before = rows.last;
    }
    while (const auto batch = exported::take_batch(text)) HOLDS(batch->body.size() == batch->head.size);
}

Seeds exported_seeds() {
    return {"cordon exported 1\n0 9\n20 29\n10 19\n31 3"};
}

const Target baseline_target("baseline", check_baseline, baseline_seeds);
const Target exported_target("exported", check_exported, exported_seeds);

}  // namespace
}  // namespace cordon::fuzz
