// The agent's sandbox on Docker. Ending it never needs the daemon: only learning its exit status does.
#pragma once

#include "inspector/runtime/docker/engine.hpp"
#include "inspector/runtime/docker/request.hpp"
#include "inspector/runtime/sandbox.hpp"
#include "inspector/runtime/shared_locks.hpp"

namespace cordon::inspector {

// Refuses an engine whose containers could not be inspected or ended.
[[nodiscard]] Engine connect_to_docker(const Config& config);

class Container final : public Sandbox {
public:
    // Checks the engine and the image, and leaves nothing to remove.
    explicit Container(const Config& config);
    ~Container() override;

    // Creates it, checks what the daemon made, and returns the attach stream. It starts at the first
    // `inspect`. Even if this throws, `remove` is due.
    [[nodiscard]] Fd create() override;

    void inspect(const Waiter& waiter) override;
    void seal() override { engine_.reset(); }

    [[nodiscard]] Observed seen() const override { return observe(init_); }
    [[nodiscard]] pid_t pid() const override { return init_; }
    [[nodiscard]] int pidfd() const override { return pidfd_.get(); }
    [[nodiscard]] int evidence() const override { return removal_ ? removal_->connection.get() : -1; }
    [[nodiscard]] std::optional<int> exit_status(Millis patience) override;
    [[nodiscard]] bool ran_out_of_memory() const override { return false; }  // Its cgroup goes with it.
    [[nodiscard]] bool remove() override;

private:
    json::Value check_settings() const;
    [[noreturn]] void ended_early();
    void start(const Waiter& waiter);
    void find_agent(const Waiter& waiter);

    const Config& config_;
    SharedLocks locks_{false};
    std::optional<Engine> engine_;  // Gone from admission on: a request to the API is access to the data.
    json::Value request_;
    std::string id_, path_;
    bool to_remove_ = false;
    Fd pidfd_;
    std::optional<Exchange> removal_;
    bool waited_ = false;
    pid_t init_ = 0, agent_ = 0;
    Pipe tie_;
};

}  // namespace cordon::inspector
