// Builds a run up to the moment before admission. Nothing here reads the input.
#pragma once

#include <list>

#include "common/protocol/order.hpp"
#include "inspector/admit/helper.hpp"
#include "inspector/admit/job.hpp"
#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/supervise/output_file.hpp"
#include "inspector/supervise/receipt.hpp"

namespace cordon::inspector {

// A child inherits only the variables that are named here.
[[nodiscard]] std::vector<std::string> child_environment(const std::vector<std::string>& names = {});

// A stdio server, from the opening of its gate.
struct RunningServer {
    std::size_t index;  // In Plan::servers.
    Sandbox* sandbox;
    Fd program, init;  // Pidfds. The init, inside the sandbox, outlives every other process there.
    Pipe terminate;    // A byte written here sends SIGTERM to the program's process group.
    std::optional<int> status;
    Asked asked = Asked::nothing;
};

class Launch {
public:
    // `result` is passed on to the guard at once, and `input` with `admit`.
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
        std::vector<Prepared> agent_mounts;
        // When the servers' sandboxes are inspected and still at their gates; then when the agent's is.
        std::vector<std::move_only_function<void()>> with_servers, with_agent;

        Slots watcher;
        Fd result;
        std::vector<std::array<Fd, 3>> server_streams;
    } plumbing;

    // What the rest of the run needs, and all that remains open after `build`.
    Config config;
    const Millis started = now();
    Receipt receipt{config};  // Before the folder, so that a bad key leaves none.
    RunFolder folder;
    Waiter waiter;
    Site site;
    const uid_t& agent_uid = config.agent_uid;
    Fd agent_uid_claim;
    json::Value report;
    std::unique_ptr<OutputFile> output, report_copy;  // For --output and --report.
    Fd core_pattern, tally;
    Fd orders, notices;  // To and from the guard.
    Fd to_watcher, watcher_notices;
    Admission admission;
    bool admitted = false;
    bool agent_attached = false;  // Its streams come in one, from its runtime.
    std::optional<Cgroup> payload_group;
    std::unique_ptr<Sandbox> agent;
    std::list<Bubblewrap> servers;
    std::vector<RunningServer> running_servers;
    std::optional<Process> gatewayd, bridge, watcher;
    std::list<Helper> helpers;
    std::optional<Job> job;  // In a terminal run.

    // Called as each step of `build` succeeds, for `check`.
    std::function<void(std::string_view step, std::string_view detail)> on_step = [](auto, auto) {};

    void order(const Order& what) const { OrderPacket(what).send(orders.get()); }
    [[nodiscard]] Millis closing_term() const;
    [[nodiscard]] bool payload_ran_out_of_memory() const;
    // Pidfds. The victims are those two and the servers.
    [[nodiscard]] std::vector<int> agent_and_bridge() const;
    [[nodiscard]] std::vector<int> victims() const;

private:
    void choose_agent_uid();
    void make_payload_group();
    void add_features();
    void start_gatewayd();
    void check_host();
    void build_sandboxes();
    void build_server(const StdioServer& server, std::size_t index);
    void start_servers();
    void start_agent();
    void start_bridge();
    void start_watcher();
    void await_helpers();
    void check_confined() const;
    void expect(const Fd& pipe, std::uint8_t word, Ending if_dead) const;
    void record() const;
};

}  // namespace cordon::inspector
