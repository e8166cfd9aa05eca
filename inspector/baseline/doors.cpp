#include "inspector/baseline/doors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>

#include "common/http/target.hpp"
#include "common/json/json.hpp"

namespace cordon::inspector {
namespace {

struct Doorway {
    std::string_view key;       // "*" stands for any one name. This is also the door's name in `allow`.
    std::string_view harmless;  // The value, as JSON, that is the same as leaving the key out.
    std::string_view effect;
};

constexpr std::string_view custom_labels = "labels.custom.*";

constexpr std::array doorways{
    Doorway{"sandbox.cgroup", R"("required")", "lets a run go without a memory limit"},
    Doorway{"sandbox.piped_core_handler", R"("refuse")",
            "leaves only a limit between a core dump and the host"},
    Doorway{"servers.*.unmeasured", "false", "runs a server that no digest names"},
    Doorway{"labels.input_trusted", "false", "keeps rules from seeing the run as untrusted"},
    Doorway{"workspace.trusted", "false", "keeps rules from seeing the run as untrusted"},
    Doorway{"tools.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    Doorway{"prompts.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    Doorway{"resources.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    Doorway{"http.*.trusted", "false", "keeps rules from seeing the run as untrusted"},
    Doorway{"tools.*.above_ceiling", R"("deny")", "lets a person release a request past its ceiling"},
    Doorway{"prompts.*.above_ceiling", R"("deny")", "lets a person release a request past its ceiling"},
    Doorway{"resources.*.above_ceiling", R"("deny")", "lets a person release a request past its ceiling"},
    Doorway{"http.*.above_ceiling", R"("deny")", "lets a person release a request past its ceiling"},
    Doorway{"http.*.packages", "", "lets requests for known packages past their ceiling"},
    Doorway{"ports", "", "shows the agent's pages in a browser, which has a network"},
    Doorway{"tools.*.show", "[]", "declares a part of a response trusted"},
    Doorway{"http.*.show", "[]", "declares a part of a response trusted"},
    Doorway{"tools.*.show_label", "", "shows a part of a response without its label"},
    Doorway{"http.*.show_label", "", "shows a part of a response without its label"},
    Doorway{"tools.*.takes", "[]", "sends a stranger's text from a run that rules see as trusted"},
    Doorway{"http.*.takes", "[]", "sends a stranger's text from a run that rules see as trusted"},
    Doorway{"hidden.bits", "0", "lets hidden text steer a run that gains neither its label nor its distrust"},
    Doorway{"models.*.features", "[]", "lets the provider pass data on"},
    Doorway{"models.*.fields", "[]", "sends the provider fields that Cordon does not know"},
    Doorway{"models.*.fixed", "{}", "can turn on any feature of the provider"},
    Doorway{custom_labels, "", "makes a label that the baseline's rules do not know"},
};

// Follows `rest`, the remainder of the door's key, down from a table whose own name is `named`.
void check_door(const Baseline& baseline, const Doorway& door, const Table& table, const std::string& named,
                std::string_view rest) {
    const std::string_view wanted = http::take_until(rest, '.');
    for (const std::string& key : table.keys()) {
        if (wanted != "*" && wanted != key) continue;
        if (!rest.empty()) {
            if (table.is_table(key)) check_door(baseline, door, table.table(key), named + key + '.', rest);
            continue;
        }
        if (door.key == custom_labels && std::ranges::count(baseline.labels, key, &Label::name) != 0)
            continue;
        const json::Value values = json::parse(table.json_text()).value_or(json::Value());
        if (json::dump(values[key]) == door.harmless) continue;
        baseline.forbid("allow", fmt::format("the baseline does not allow {}{} ({}), which {}; remove it, or "
                                             "have root add \"{}\" to the baseline's `allow`",
                                             named, key, table.origin(key), door.effect, door.key));
    }
}

}  // namespace

std::vector<std::string> read_open_doors(const Table& baseline) {
    Words known;
    for (const Doorway& door : doorways) known.push_back(door.key);
    std::vector<std::string> open = baseline.texts("allow");
    for (const std::string& name : open) std::ignore = baseline.lookup("allow", name, known, "side door");
    return open;
}

void check_doors(const Baseline& baseline, const Table& configuration) {
    for (const Doorway& door : doorways) {
        if (std::ranges::count(baseline.allow, door.key) == 0)
            check_door(baseline, door, configuration, "", door.key);
    }
}

}  // namespace cordon::inspector
