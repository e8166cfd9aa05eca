// What the inspector holds of a run, from its first record to its last.
#pragma once

#include <list>

#include "common/protocol/order.hpp"
#include "inspector/admit/helper.hpp"
#include "inspector/admit/job.hpp"
#include "inspector/keeper/troubles.hpp"
#include "inspector/runtime/bubblewrap/bubblewrap.hpp"
#include "inspector/state/folder.hpp"
#include "inspector/supervise/output_file.hpp"
#include "inspector/supervise/receipt.hpp"

namespace cordon::inspector {

// A stdio server, from the opening of its gate.
struct RunningServer {
    std::size_t index;  // In Plan::servers.
    Sandbox* sandbox;
    Fd program, init;  // Pidfds. The init, inside the sandbox, outlives every other process there.
    Pipe terminate;    // A byte written here sends SIGTERM to the program's process group.
    std::optional<int> status;
    Asked asked = Asked::nothing;
};

// The guard or the watcher.
struct Supervisor {
    Fd orders, notices;  // To it, and from it.
    std::optional<Process> process;
};

// A Launch fills it in. Each member may still be empty when `conclude` comes.
struct Run {
    // `input` is passed on to the guard with `admit`.
    Run(Config configuration, const fs::path& state, Fd input);

    Config config;
    const Millis started = now();
    Receipt receipt{config};  // Before the folder, so that a bad key leaves none.
    RunFolder folder;
    json::Value report;
    std::unique_ptr<OutputFile> output, report_copy;  // For --output and --report.

    Waiter waiter;
    Site site;
    Fd agent_uid_claim, core_pattern, tally;
    Admission admission;
    bool admitted = false;
    bool agent_attached = false;  // Its streams come in one, from its runtime.

    std::optional<Cgroup> payload_group;
    std::unique_ptr<Sandbox> agent;
    std::list<Bubblewrap> servers;
    std::vector<RunningServer> running_servers;
    Supervisor guard;
    std::optional<Process> bridge;
    Supervisor watcher;
    std::list<Helper> helpers;
    KeyTroubles key_troubles;
    std::optional<Job> job;  // In a terminal run.

    // The helper is checked as confined before admission, is killed with the run, and ends the run if it
    // dies.
    Helper& start_helper(Role role);
    void order(const Order& what) const { OrderPacket(what).send(guard.orders.get()); }
    void record() const;

    [[nodiscard]] Millis closing_term() const;
    [[nodiscard]] bool payload_ran_out_of_memory() const;
    // Pidfds, to kill them by. The second list adds the servers to the first.
    [[nodiscard]] std::vector<int> agent_and_bridge() const;
    [[nodiscard]] std::vector<int> sandboxes_and_bridge() const;
};

}  // namespace cordon::inspector
