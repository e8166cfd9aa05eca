// cordon try --from: plays stored calls to a guard, in the order of their rows, and notes where it disagrees.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/http.hpp"
#include "gatewayd/replay/partial_policy.hpp"

namespace cordon::gatewayd {

class Comparison {
public:
    // The plan is the policy's own, and is fitted to each run in turn.
    Comparison(Plan& plan, PartialPolicy& policy, audit::Log& log, bool has_arguments);

    void take(const json::Value& row);
    // For the calls of a run that was killed, which have no outcome. Call it after the last row too.
    void end_run();

    [[nodiscard]] bool differs() const { return !differences_.empty(); }
    [[nodiscard]] json::Value as_json() const;
    [[nodiscard]] std::string as_text() const;

private:
    struct Fate {
        std::string end = "allow";  // Or "deny", or "withheld".
        std::string reason;
        std::optional<std::string> asked;  // Why a person was.
    };

    // One stored call, and what the guard makes of it now.
    struct Replayed {
        std::int64_t number = 0;
        std::string sink;
        Fate was, now;
        bool knows_request = false;
        bool certain = true;         // Every rule for it could be judged.
        bool met_a_ceiling = false;  // That is what denied it then.
        bool streaming = false;
        std::shared_ptr<Call> call;
        std::optional<Ticket> ticket;  // Once it is dispatched.
    };

    void begin_run(const json::Value& row);
    void admit();
    void play(const json::Value& row);
    void start_call(const json::Value& row, const SinkPlan& sink, const std::shared_ptr<Replayed>& replayed);
    void open_stream(const json::Value& row);
    void finish(const json::Value& row);
    void note(const Replayed& replayed);
    [[nodiscard]] bool has_request(const json::Value& row, const SinkPlan& sink) const;
    [[nodiscard]] bool http_rules_agree(const json::Value& row, const HttpSink& sink) const;

    Plan& plan_;
    PartialPolicy& policy_;
    audit::Log& log_;
    const bool has_arguments_;
    const std::vector<std::string> configured_sources_;
    Http no_couriers_{Plan()};
    HttpSinks http_;

    // Of the run at hand.
    std::string run_;
    std::map<std::string, json::Value, std::less<>> stored_rules_;  // Each HTTP sink's `allow`.
    std::optional<Guard> guard_;
    std::map<std::int64_t, std::string> asked_;  // And why.
    std::map<std::int64_t, std::shared_ptr<Replayed>> open_;

    json::Array differences_;
    std::int64_t runs_ = 0, calls_ = 0, unknown_ = 0;
};

}  // namespace cordon::gatewayd
