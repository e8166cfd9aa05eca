#include "inspector/admit/run.hpp"

#include <ctime>

#include "common/protocol/closing.hpp"
#include "common/text/failure.hpp"
#include "common/text/printable.hpp"
#include "inspector/admit/runtimes.hpp"

namespace cordon::inspector {
namespace {

std::string utc_now() {
    timespec time{};
    must(::clock_gettime(CLOCK_REALTIME, &time), "read the clock");
    std::tm utc{};
    std::array<char, 32> text{};
    const std::size_t length = std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&time.tv_sec, &utc));
    return fmt::format("{}.{:03}Z", std::string_view(text.data(), length), time.tv_nsec / 1'000'000);
}

}  // namespace

Run::Run(Config configuration, const fs::path& state, Fd input)
    : config(std::move(configuration)),
      folder(state),
      waiter(config.plan.limits.duration),
      site{.config = config},
      admission{.input = std::move(input)} {
    config.plan.run = folder.id;
    report = json::Object{{"format", 1},
                          {"run", folder.id},
                          {"ending", info(Ending::running).word},
                          {"version", CORDON_VERSION},
                          {"started", utc_now()},
                          {"config", printable(config.file.string())},
                          {"core_limit", config.pin_core_limit ? 1 : 0},
                          {"pid", ::getpid()}};
    runtime_of(config).describe(config, report);
}

Helper& Run::start_helper(Role role) {
    if (helpers.size() == max_helpers) reject("a run has at most {} helper processes", max_helpers);
    if (role.holds_payload) payload_group->hold(role.command);
    return helpers.emplace_back(std::move(role));
}

Millis Run::closing_term() const {
    return cordon::closing_term(config.plan.workspace || config.plan.home);
}

bool Run::payload_ran_out_of_memory() const {
    return payload_group && payload_group->ran_out_of_memory();
}

std::vector<int> Run::agent_and_bridge() const {
    std::vector<int> handles;
    if (agent && agent->pidfd() >= 0) handles.push_back(agent->pidfd());
    if (bridge) handles.push_back(bridge->pidfd());
    return handles;
}

std::vector<int> Run::sandboxes_and_bridge() const {
    std::vector<int> handles = agent_and_bridge();
    for (const Bubblewrap& server : servers) handles.push_back(server.pidfd());
    return handles;
}

void Run::record() const {
    if (!write_report(folder.report.get(), report))
        refuse("cannot write report.json; free some space, or choose another --state-dir");
}

}  // namespace cordon::inspector
