// The one interface of everything that leaves: tools, models, HTTP, the operator's streams and files.
//
// A Sink object carries one call. It holds neither the request nor a way to the agent. It gets both with
// the Ticket, which only a Call can make, and only once the call's intent is in the audit.
#pragma once

#include <cstdint>
#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "common/json/json.hpp"
#include "common/protocol/plan.hpp"
#include "gatewayd/guard/hidden/carried.hpp"
#include "gatewayd/guard/reason.hpp"

namespace cordon::gatewayd {

class Call;
namespace hidden {
class Hider;
}

// All that the agent chose and the sink will get, in the one form that is judged, shown, digested and sent.
struct Request {
    std::string target;    // For an HTTP sink, "METHOD /path?query".
    json::Object headers;  // Lower-case names. Cedar's context.headers.
    std::string body;
    LabelSet labels =
        0;  // Beside the run's, for bytes that the agent has not seen, such as a server's stderr.
    hidden::Carried hidden;

    [[nodiscard]] std::size_t size() const;
    [[nodiscard]] std::string digest() const;
};

// What goes back to the agent.
struct Response {
    std::uint16_t status = 0;  // For a model or an HTTP sink.
    std::string headers;       // For those too: whole lines, each ending in CRLF.
    std::string body;
};

// What a sink adds to the outcome's row.
struct Outcome {
    std::optional<std::int64_t> tokens_in, tokens_out;
    std::string detail;  // Fixed text and numbers, such as "HTTP 429".
};

// The right to dispatch one call, and the only way to answer it. Once the call has ended, whatever the
// cause, these do nothing and give false. The Sink is destroyed on a later turn, never under its own feet.
class Ticket {
public:
    [[nodiscard]] const Request& request() const;
    // If there is one, the response must go through it, and whole.
    [[nodiscard]] hidden::Hider* hider() const;

    // Each of the next three checks label, response ceiling and Cedar before a byte goes to the agent.
    // A whole response, which ends the call. With `failure` it is the sink's own account of an error.
    void answer(const Response& response, std::optional<Reason> failure = {}) const;
    // A stream: its status and headers, then its chunks.
    [[nodiscard]] bool open(const Response& head) const;
    [[nodiscard]] bool pass(std::string_view chunk) const;
    // Ends a stream. The outcome's row comes before `last`, which may tell the agent that all went well.
    void close(std::string_view last = {}, std::optional<Reason> failure = {}) const;

    // For a request that leaves in pieces: asks the caller for one, which comes to `Sink::take`.
    void want_piece() const;
    // A piece of the result with its handles replaced, less a handle that it ends within.
    [[nodiscard]] std::string expand(std::string_view piece) const;
    // Whether that piece may leave: allow list, ceiling and Cedar again. If not, the call has been cut.
    [[nodiscard]] bool extend(std::string_view piece) const;
    // Ends a call to a sink that takes and does not answer. `receipt` is fixed text for the agent.
    void delivered(std::string_view receipt = {}) const;

    void fail(Reason why) const;

private:
    friend Call;
    explicit Ticket(std::weak_ptr<Call> call) : call_(std::move(call)) {}

    std::weak_ptr<Call> call_;
};

class Sink {
public:
    virtual ~Sink() = default;

    [[nodiscard]] virtual const SinkPlan& plan() const = 0;
    // Cedar's context.server_identity.
    [[nodiscard]] virtual std::string_view identity() const = 0;
    // Cedar's context.arguments. By default the body, read as JSON.
    // Nothing if it holds more than `max_values` values. A member that is not `wanted` may be left null.
    [[nodiscard]] virtual std::optional<json::Value> arguments(const Request& request,
                                                               const json::Wanted& wanted) const;
    // What an approver is shown as the arguments. It must leave out nothing of the body.
    [[nodiscard]] virtual json::Value shown(const Request& request) const;
    // Fixed text or a name from the configuration, for the intent's row.
    [[nodiscard]] virtual std::string detail() const { return {}; }
    // Whether the outcome's row has the digest of a stream this long, or its size alone.
    [[nodiscard]] virtual bool digests(std::size_t /*size*/) const { return true; }

    // False while the catalog cannot say whether the sink is open. `prepare` then finds out, and calls back.
    [[nodiscard]] virtual bool ready() const { return true; }
    virtual void prepare(const std::function<void()>& done) { done(); }
    // The catalog's step, which comes before every other check.
    [[nodiscard]] virtual std::optional<Refusal> closed() const { return {}; }
    // What the sink's own definition holds against a request. It comes after the ceiling, and before Cedar.
    [[nodiscard]] virtual std::optional<Refusal> check(const Request& /*request*/) const { return {}; }
    // A rule wants a person's word. True if the sink sees to it that one is asked before the request acts.
    [[nodiscard]] virtual bool postpone_approval() { return false; }

    // Whether the request holds nothing that the agent could have made up, so that it needs no person to pass
    // the ceiling. Only a package registry can say so.
    [[nodiscard]] virtual bool asks_for_known_package(const Request& /*request*/) const { return false; }
    // True if the question about another call may settle this one too. The sink then calls back, on a later
    // turn.
    [[nodiscard]] virtual bool awaits_another(const std::function<void()>& /*done*/) { return false; }

    virtual void dispatch(Ticket ticket) = 0;
    // The next piece of a request that leaves in pieces. It must pass `Ticket::extend`.
    virtual void take(std::string_view /*piece*/) {}
    // The agent is behind, or has caught up: stop reading from upstream, or go on.
    virtual void hold(bool /*held*/) {}
    // Called once as a dispatched call ends, with no reason if it went well. Gives up what is under way.
    virtual Outcome stop(std::optional<Reason> why) = 0;

    // A refusal in the words of the sink's protocol: a whole response, or the last chunk of a cut stream.
    [[nodiscard]] virtual Response refusal(const Refusal& why, bool in_stream) const = 0;
};

struct Addressed {
    Addressed(std::unique_ptr<Sink> to, Request what = {}) : sink(std::move(to)), request(std::move(what)) {}

    std::unique_ptr<Sink> sink;
    Request request;
};

// For a request that names no sink: a denial, or the fixed word for one that is no call at all.
struct TurnedAway {
    std::variant<Refusal, std::string_view> why;
    Response response;
};

using Routed = std::expected<Addressed, TurnedAway>;

// Parsed values take many times the room of their text, so Cedar is given no more than this.
inline constexpr std::size_t max_values = 250'000;

}  // namespace cordon::gatewayd
