// A plan that unpacks has one spelling, and holds only values that its types can have.
#include "common/protocol/plan.hpp"

#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

void check_plan(std::string_view bytes) {
    const auto plan = unpack(bytes);
    if (!plan) return;
    HOLDS(pack(*plan) == bytes);
    HOLDS(plan->names(0).empty());
    for (const Model& model : plan->models) HOLDS(static_cast<std::size_t>(model.api) < apis.size());
    for (const Server& server : plan->servers) HOLDS(server.era <= Era::modern);
    HOLDS(plan->endpoints().size() >= plan->models.size());
}

Seeds plan_seeds() {
    const Endpoint endpoint{.url = "u", .headers = {{"h", "p", {.file = "f"}}}};
    return {pack({}), pack({.labels = std::vector<Label>(64)}), pack({.labels = std::vector<Label>(65)}),
            pack({.run = "r",
                  .labels = {{"public", 0}},
                  .servers = {{.name = "s", .endpoint = endpoint}},
                  .tools = {{.sink = {.alias = "t"}}},
                  .models = {{.endpoint = endpoint, .allow = {"m"}}},
                  .result = SinkPlan{.alias = "result"},
                  .policy_files = std::vector<std::string>{"p"}})};
}

const Target plan_target("plan", check_plan, plan_seeds);

}  // namespace
}  // namespace cordon::fuzz
