// Builds a run up to the moment before admission. Nothing here reads the input.
#pragma once

#include <list>

#include "inspector/admit/helper.hpp"
#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/state/folder.hpp"

namespace cordon::inspector {

// A child inherits only the variables that are named here.
[[nodiscard]] std::vector<std::string> child_environment(const std::vector<std::string>& names = {});

class Launch {
public:
    // `input` and `result` are passed on to gatewayd and closed.
    Launch(Config config, const fs::path& state, Fd input, Fd result);

    // In the order of promise: host, sandboxes, inspection, watcher, the other three, then host and
    // sandbox again. Throws a Failure; `conclude` must follow either way.
    void build();

    // For features, from `add_features` or from one of their later steps. The helper is checked as confined
    // before admission, is killed with the run, and ends the run if it dies.
    Helper& start_helper(Role role);

    // Descriptors on their way to a child, and steps still to come. All are gone when `build` ends.
    struct Plumbing {
        Slots guard, bridge;  // The guard starts right after `add_features`, the bridge after every step.
        // A feature may set both, to replace the pipes of a bubblewrap agent.
        std::array<Fd, 3> agent_streams, bridge_streams;
        // When the servers' sandboxes are inspected and still at their gates; then when the agent's is.
        std::vector<std::move_only_function<void()>> with_servers, with_agent;

        Fd input, result, to_gatewayd;
        Pipe agent_gate;
        std::vector<Fd> server_streams;
    } plumbing;

    // What the rest of the run needs, and all that remains open after `build`.
    Config config;
    const Millis started = now();
    RunFolder folder;
    Waiter waiter;
    Site site;
    uid_t agent_uid = uids::agent;  // And gid. It holds only if root starts the run.
    json::Value report;
    Fd core_pattern, tally;
    Fd orders, notices, watcher_notices;  // To and from gatewayd; from the watcher.
    std::unique_ptr<Sandbox> agent;
    std::list<Bubblewrap> servers;
    std::optional<Process> gatewayd, bridge, watcher;
    std::list<Helper> helpers;

    // In a rehearsal, each stdio server's stderr.
    std::vector<Fd> server_errors;
    // Called as each step of `build` succeeds, for `check`.
    std::function<void(std::string_view step, std::string_view detail)> on_step = [](auto, auto) {};

    [[nodiscard]] std::vector<int> victims() const;

private:
    void add_features();
    void start_gatewayd();
    void check_host();
    void build_sandboxes();
    void build_server(const StdioServer& server, std::size_t index);
    void start_servers();
    void create_container();
    void start_bridge_and_watcher();
    void await_helpers();
    void check_confined() const;
    void expect(const Fd& pipe, std::uint8_t word, Ending if_dead) const;
    void record() const;
};

}  // namespace cordon::inspector
