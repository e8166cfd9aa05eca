// A bubblewrap sandbox, for the agent or for one server, held at its gate.
#pragma once

#include "inspector/runtime/bubblewrap/cell.hpp"
#include "inspector/runtime/bubblewrap/measure.hpp"
#include "inspector/runtime/sandbox.hpp"
#include "inspector/runtime/shared_locks.hpp"
#include "inspector/verify/verifier.hpp"

namespace cordon::inspector {

// A writable folder that was made for this sandbox alone.
struct Prepared {
    int mount;  // Not yet attached.
    fs::path target;
    bool on_disk = false, is_project = false;
};

struct Blueprint {
    std::string name;  // "the agent" or "server crm", for messages.
    const Program& program;
    const Measured* measured = nullptr;  // Servers have one.
    bool network = false;
    std::vector<std::string> destinations;  // Of a scoped server.
    uid_t uid = 0;
    gid_t gid = 0;
    std::array<int, 3> streams{};
    std::vector<Prepared> prepared;  // Shown in this order, before the grants.
};

// What the sandboxes of one run have in common.
struct Site {
    fs::path bubblewrap;
    std::vector<CgroupParent> cgroups;
    const Config& config;
    // If set, each gate takes time to look at libraries and granted files, and this is told of those that it
    // cannot read.
    std::function<void(std::string warning)> on_unreadable;
};

// The first end goes to the sandbox. A byte of `admit` written to the second opens its gate.
[[nodiscard]] Pipe make_gate_channel();

class Bubblewrap final : public Sandbox {
public:
    Bubblewrap(const Site& site, const Blueprint& blueprint, const std::string& cgroup_name, Pipe gate);

    void inspect(const Waiter& waiter) override;
    void open_gate() const;
    void seal() override;

    [[nodiscard]] Observed seen() const override { return seen_; }
    [[nodiscard]] pid_t pid() const override { return gate_pid_; }
    [[nodiscard]] int pidfd() const override { return process_->pidfd(); }
    [[nodiscard]] int evidence() const override { return cgroup_.events(); }
    [[nodiscard]] std::optional<int> exit_status(Millis /*patience*/) override { return process_->status(); }
    [[nodiscard]] bool ran_out_of_memory() const override { return cgroup_.ran_out_of_memory(); }
    [[nodiscard]] bool remove() override { return process_->status() && cgroup_.remove(); }

private:
    void await_gate(const Waiter& waiter);

    const Site& site_;
    std::string name_;
    const Program& program_;
    uid_t uid_;
    Expected expected_;
    Observed seen_;
    Fd gate_, log_;
    pid_t gate_pid_ = 0;
    SharedLocks locks_;
    Cgroup cgroup_;
    std::optional<Process> process_;  // After the cgroup, so that it is gone before that is removed.
};

}  // namespace cordon::inspector
