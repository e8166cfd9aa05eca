// One call, from its arrival to its outcome's row. The order of the checks is here and nowhere else.
#pragma once

#include <chrono>
#include <expected>
#include <memory>

#include "common/protocol/wire.hpp"
#include "common/sys/loop.hpp"
#include "gatewayd/guard/audit/log.hpp"
#include "gatewayd/guard/call_state.hpp"
#include "gatewayd/guard/hidden/hider.hpp"
#include "gatewayd/guard/hidden/passing.hpp"
#include "gatewayd/guard/policy.hpp"
#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd {

class Guard;

// What a call tells whoever opened it. A `reply` or a `stream_end` is the last.
struct Message {
    wire::Kind kind;
    std::uint16_t detail = 0;
    std::string_view headers, body;
    std::optional<Reason> refused;

    [[nodiscard]] bool is_last() const { return kind == wire::Kind::reply || kind == wire::Kind::stream_end; }
};
using Caller = std::function<void(const Message&)>;

class Call : public std::enable_shared_from_this<Call> {
public:
    // Only the Guard may own a call: once it has ended, the Guard destroys it on a later turn.
    Call(Guard& guard, std::unique_ptr<Sink> sink, Request request, Caller caller);

    void start();
    // Ends it, whatever its state.
    void abort(Reason why);
    void hold(bool held);
    // The next piece of a request that leaves in pieces. False unless the sink has asked for one.
    [[nodiscard]] bool take(std::string_view piece);

    // An approver's verdict. False unless the call waits for one.
    [[nodiscard]] bool decide(bool approved, uid_t approver);
    // Denies a waiting call that a revision or a new label has closed, so that nobody is asked in vain.
    void reconsider();
    // Goes on, if a pause of the run has held it.
    void resume();

    [[nodiscard]] CallState state() const { return state_; }
    [[nodiscard]] bool is_out() const {
        return state_ == CallState::dispatched || state_ == CallState::streaming;
    }
    [[nodiscard]] std::int64_t number() const { return number_.value_or(0); }
    [[nodiscard]] const Sink& sink() const { return *sink_; }
    [[nodiscard]] const Request& request() const { return request_; }
    // The Cedar rule that last decided on it, if any.
    [[nodiscard]] const std::string& rule() const { return rule_; }
    // While it waits: why, in fixed words and names from the configuration, and for how much longer.
    [[nodiscard]] const std::string& why_asked() const { return why_asked_; }
    [[nodiscard]] Millis time_left() const { return due_ - now(); }

private:
    friend Ticket;

    [[nodiscard]] bool enter(CallEvent event);
    void judge();
    void pause();
    [[nodiscard]] std::optional<Refusal> check_allow_list_and_ceiling() const;
    // Cedar's verdict, unless that or an earlier check denies.
    [[nodiscard]] std::expected<Verdict, Refusal> check_request(const Request& request);
    [[nodiscard]] bool is_above_ceiling() const;
    // Whether it is above its ceiling by a label that no person has been shown and has released.
    [[nodiscard]] bool needs_release() const;
    // The `reason` in the rows of a call that is above its ceiling, by which an auditor finds them.
    [[nodiscard]] std::string_view ceiling_mark() const { return is_above_ceiling() ? "above_ceiling" : ""; }
    // Nothing if nobody need be asked, or somebody has approved.
    [[nodiscard]] std::optional<std::string> why_to_ask(Verdict verdict) const;
    void ask(std::string why);
    void judge_after_approval();
    void dispatch();
    void deny(const Refusal& why);

    [[nodiscard]] bool inherit_from_response();
    [[nodiscard]] bool inherit_from_request();
    [[nodiscard]] bool admit_response(std::size_t size);
    void answer(const Response& response, std::optional<Reason> failure);
    [[nodiscard]] bool open_stream(const Response& head);
    [[nodiscard]] bool pass(std::string_view chunk);
    void close_stream(std::string_view last, std::optional<Reason> failure);
    [[nodiscard]] std::string expand(std::string_view piece);
    [[nodiscard]] bool extend(std::string_view piece);
    void delivered(std::string_view receipt);
    void fail(Reason why);

    [[nodiscard]] bool transcribe_request();
    [[nodiscard]] bool transcribe(std::string_view part, std::string_view bytes);
    [[nodiscard]] bool transcribe(const Response& response);
    void digest(std::string_view bytes);
    void digest_chunk(std::string_view chunk);
    [[nodiscard]] bool settle(std::optional<Reason> why);
    [[nodiscard]] bool record(audit::Row row);
    void refuse(const Refusal& why, bool in_stream);
    void start_clock(Millis duration);

    Guard& guard_;
    std::unique_ptr<Sink> sink_;
    const SinkPlan& plan_;
    Request request_;
    Caller caller_;
    std::unique_ptr<hidden::Hider> hider_;  // If the agent is not to see the whole response.
    hidden::ResultText result_text_;
    CallState state_ = CallState::judging;
    std::optional<std::int64_t> number_;  // From its first row on.

    Question question_;
    std::string rule_, why_asked_;
    bool approved_ = false;
    LabelSet released_ = 0;  // The labels that the approver was told are above the ceiling.
    bool paused_ = false;
    bool wants_piece_ = false;
    bool transcribed_ = false;

    Millis due_{};
    std::optional<Millis> time_allowed_;  // What is left of the sink's timeout.
    Timer clock_;
    std::chrono::steady_clock::time_point dispatched_at_;
    // Of the response, or of a request that leaves in pieces.
    std::optional<audit::KeyedDigest> digest_;
    std::size_t bytes_ = 0;
};

}  // namespace cordon::gatewayd
