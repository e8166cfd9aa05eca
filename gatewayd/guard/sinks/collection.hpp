// The guard's side of the collector, which counts as the agent. It also keeps the run's `progress` file, from
// which a run that was killed can be resumed with its labels.
#pragma once

#include "common/protocol/workspace.hpp"
#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/storage.hpp"

namespace cordon::gatewayd {

class Collection {
public:
    // `end` gets what has gone wrong, or `completed` when the collector has had its last word.
    Collection(Guard& guard, std::function<void(Ending)> end);

    // Before the agent can write. False if that cannot be recorded.
    [[nodiscard]] bool begin();
    // Only once the agent is dead.
    void finish();
    [[nodiscard]] bool finished() const { return finished_; }
    // Whether work would be lost if the run ended now.
    [[nodiscard]] bool holds_unsaved_work() const { return !finished_ && guard_.plan.journal_limit != 0; }

private:
    struct Kept {
        const SinkPlan* plan = nullptr;
        Journal journal;
        std::optional<Reason> refused;  // Its latest checkpoint.
        bool stored = false;
    };

    void receive();
    void obey();
    void open(workspace::Part part, bool fresh);
    void settle(workspace::Part part, std::optional<Reason> refused);
    void conclude(workspace::Part part);
    void publish(workspace::Part part, Tally::Kept kept);
    void tell(std::string_view line) const;
    bool write_progress();
    [[nodiscard]] Kept& kept(workspace::Part part) { return kept_.at(std::to_underlying(part)); }

    Guard& guard_;
    std::function<void(Ending)> end_;
    std::array<Kept, 2> kept_;
    std::weak_ptr<Call> call_;
    bool accepted_ = false, finishing_ = false, finished_ = false, asks_ = false;
    std::uint64_t cut_from_ = 0;

    std::optional<workspace::Message> message_;  // Once it has arrived; its bytes follow.
    std::string bytes_ = std::string(sizeof(workspace::Message), '\0');
    std::size_t received_ = 0;
    Poll collector_;
    Timer alive_;
};

}  // namespace cordon::gatewayd
