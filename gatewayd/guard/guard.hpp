// What the calls of one run share: labels, allow list, policy and audit. Everything that leaves is opened
// here.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "common/protocol/ending.hpp"
#include "gatewayd/guard/allow_list.hpp"
#include "gatewayd/guard/audit/transcript.hpp"
#include "gatewayd/guard/call.hpp"
#include "gatewayd/guard/hidden/handles.hpp"
#include "gatewayd/guard/labels.hpp"
#include "gatewayd/guard/panel_contents.hpp"

namespace cordon::gatewayd {

inline constexpr std::size_t max_waiting = 16;

// What has been dispatched to one sink.
struct History {
    std::int64_t calls = 0;
    Totals totals;
};

class Guard {
public:
    Guard(const Plan& run_plan, const Policy& run_policy, audit::Log& run_log);

    // The rows for what the agent starts with: its parameters and its trust. False if they cannot be written.
    [[nodiscard]] bool begin();

    // Nothing happens to the call until its `start`. Keep it only as a weak pointer.
    [[nodiscard]] std::shared_ptr<Call> open(std::unique_ptr<Sink> sink, Request request, Caller caller);
    // For a call that names no sink.
    void deny(const Refusal& why);
    // For a request that never became a call.
    void note_refusal(std::string_view word);

    // The calls that wait for an approver, oldest first.
    [[nodiscard]] std::vector<std::shared_ptr<Call>> waiting() const;
    std::function<void(std::size_t calls)> on_waiting;
    // Set where the operator has a screen, to say there that the agent's work is not being saved.
    std::function<void(bool unsaved)> on_unsaved;

    // The new rule holds at once. `drained` is called when the calls dispatched before it have ended.
    // Gives a fixed word if the revision is refused.
    std::optional<std::string_view> revise(const json::Value& request, std::function<void()> drained);

    // While the operator has paused the run, no call goes to a tool, a model or an HTTP sink.
    void set_paused(bool paused);

    // Ends the calls that are open, then writes the last row. Everything is denied from then on.
    void close(Ending why);

    const Plan& plan;
    const Policy& policy;
    audit::Log& log;
    AllowList allow_list;
    Labels labels;
    hidden::Handles handles;
    audit::TranscriptWriter transcript{plan, log};
    PanelContents panel;
    uid_t operator_uid = 0;
    // Calls that were dispatched and then given up. Their sinks may still be at work.
    std::int64_t abandoned = 0;

private:
    friend Call;

    struct Drain {
        std::vector<std::weak_ptr<Call>> calls;
        std::function<void()> done;
    };

    [[nodiscard]] History& history(const SinkPlan& sink) { return histories_[&sink]; }
    [[nodiscard]] std::int64_t next_number() { return ++last_number_; }
    // Adds the sink's label and trust to the run's. False if the audit cannot show that.
    [[nodiscard]] bool inherit_from(const SinkPlan& sink);
    // The same for a part of a response, or for hidden values that came from these untrusted sinks.
    [[nodiscard]] bool inherit(LabelSet added, const std::set<std::string>& untrusted_sinks);
    [[nodiscard]] std::optional<Refusal> check_ceiling(const SinkPlan& sink, LabelSet held) const;
    [[nodiscard]] std::expected<Totals, std::string> totals_with(const SinkPlan& sink,
                                                                 const Request& request);
    void count_dispatch(const SinkPlan& sink, const Totals& totals);
    [[nodiscard]] std::optional<Refusal> check_approver(const Request& request) const;
    [[nodiscard]] std::optional<Refusal> check_room_to_wait() const;
    [[nodiscard]] Millis approval_timeout() const;
    [[nodiscard]] bool record_parameter(const Parameter& parameter);
    void reconsider_waiting() const;
    void count_waiting();
    void forget(const Call& ended);
    void wake_revisions();

    std::list<std::shared_ptr<Call>> calls_;
    std::map<const SinkPlan*, History> histories_;
    std::list<Drain> drains_;
    bool paused_ = false;
    std::int64_t last_number_ = 0;
    std::size_t waiting_count_ = 0;
    Millis counted_at_{}, waited_{};  // `waited_` is for how long, until then, at least one call waited.
};

}  // namespace cordon::gatewayd
