#include "inspector/baseline/weakening_keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>

#include "common/http/target.hpp"
#include "common/json/json.hpp"

namespace cordon::inspector {
namespace {

struct WeakeningKey {
    std::string_view key;       // "*" stands for any one name. `allow` spells it the same way.
    std::string_view harmless;  // The value, as JSON, that is the same as leaving the key out.
    std::string_view effect;
};

constexpr std::string_view custom_labels = "labels.custom.*";

constexpr std::array weakening_keys{
    WeakeningKey{"sandbox.cgroup", R"("required")", "lets a run go without a memory limit"},
    WeakeningKey{"sandbox.piped_core_handler", R"("refuse")",
                 "leaves only a limit between a core dump and the host"},
    WeakeningKey{"servers.*.unmeasured", "false", "runs a server that no digest names"},
    WeakeningKey{"labels.input_trusted", "false", "keeps rules from seeing the run as untrusted"},
    WeakeningKey{"workspace.trusted", "false", "keeps rules from seeing the run as untrusted"},
    WeakeningKey{"tools.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    WeakeningKey{"prompts.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    WeakeningKey{"resources.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    WeakeningKey{"http.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    WeakeningKey{"tools.*.above_ceiling", R"("deny")", "lets a person release a request past its ceiling"},
    WeakeningKey{"prompts.*.above_ceiling", R"("deny")", "lets a person release a request past its ceiling"},
    WeakeningKey{"resources.*.above_ceiling", R"("deny")",
                 "lets a person release a request past its ceiling"},
    WeakeningKey{"http.*.above_ceiling", R"("deny")", "lets a person release a request past its ceiling"},
    WeakeningKey{"http.*.packages", "", "lets requests for known packages past their ceiling"},
    WeakeningKey{"ports", "", "shows the agent's pages in a browser, which has a network"},
    WeakeningKey{"tools.*.show", "[]", "declares a part of a response trusted"},
    WeakeningKey{"http.*.show", "[]", "declares a part of a response trusted"},
    WeakeningKey{"tools.*.show_label", "", "shows a part of a response without its label"},
    WeakeningKey{"http.*.show_label", "", "shows a part of a response without its label"},
    WeakeningKey{"tools.*.takes", "[]", "sends a stranger's text from a run that rules see as trusted"},
    WeakeningKey{"http.*.takes", "[]", "sends a stranger's text from a run that rules see as trusted"},
    WeakeningKey{"hidden.bits", "0",
                 "lets hidden text steer a run that gains neither its label nor its distrust"},
    WeakeningKey{"models.*.features", "[]", "lets the provider pass data on"},
    WeakeningKey{"models.*.fields", "[]", "sends the provider fields that Cordon does not know"},
    WeakeningKey{"models.*.fixed", "{}", "can turn on any feature of the provider"},
    WeakeningKey{custom_labels, "", "makes a label that the baseline's rules do not know"},
};

// Follows `rest`, the remainder of the dotted key, down from a table whose own name is `named`.
void forbid_if_used(const Baseline& baseline, const WeakeningKey& weakening, const Table& table,
                    const std::string& named, std::string_view rest) {
    const std::string_view wanted = http::take_until(rest, '.');
    for (const std::string& key : table.keys()) {
        if (wanted != "*" && wanted != key) continue;
        if (!rest.empty()) {
            if (table.is_table(key))
                forbid_if_used(baseline, weakening, table.table(key), named + key + '.', rest);
            continue;
        }
        if (weakening.key == custom_labels && std::ranges::count(baseline.labels, key, &Label::name) != 0)
            continue;
        const json::Value values = json::parse(table.json_text()).value_or(json::Value());
        if (json::dump(values[key]) == weakening.harmless) continue;
        baseline.forbid("allow", fmt::format("the baseline does not allow {}{} ({}), which {}; remove it, or "
                                             "have root add \"{}\" to the baseline's `allow`",
                                             named, key, table.origin(key), weakening.effect, weakening.key));
    }
}

}  // namespace

std::vector<std::string> read_allowed_keys(const Table& baseline) {
    Words known;
    for (const WeakeningKey& weakening : weakening_keys) known.push_back(weakening.key);
    std::vector<std::string> allowed = baseline.texts("allow");
    for (const std::string& name : allowed) std::ignore = baseline.lookup("allow", name, known, "key");
    return allowed;
}

void check_weakening_keys(const Baseline& baseline, const Table& configuration) {
    for (const WeakeningKey& weakening : weakening_keys) {
        if (std::ranges::count(baseline.allow, weakening.key) == 0)
            forbid_if_used(baseline, weakening, configuration, "", weakening.key);
    }
}

}  // namespace cordon::inspector
