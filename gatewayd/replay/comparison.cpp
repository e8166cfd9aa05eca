#include "gatewayd/replay/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/text/suggest.hpp"
#include "gatewayd/replay/stored_row.hpp"
#include "gatewayd/trial/example_call.hpp"

namespace cordon::gatewayd {
namespace {

constexpr std::int64_t max_response_size = 64 << 20;  // A larger one is judged as this large.

// The others, such as a withdrawn sink or a changed definition, would have happened under any ceiling or
// rule.
bool is_configurations_denial(std::string_view reason) {
    return std::ranges::count(Words{"sink_ceiling", "policy", "http_rule", "approval_denied"}, reason) != 0;
}

}  // namespace

Comparison::Comparison(Plan& plan, PartialPolicy& policy, audit::Log& log, bool has_arguments)
    : plan_(plan),
      policy_(policy),
      log_(log),
      has_arguments_(has_arguments),
      configured_sources_(plan.untrusted_sources),
      http_(plan, no_couriers_) {}

void Comparison::take(const json::Value& row) {
    const std::string_view kind = row["kind"].string();
    if (kind == "start") begin_run(row);
    if (kind == "config" && detail_of(row)["account"].is_string())
        plan_.account = detail_of(row)["account"].string();
    if (kind == "labels") plan_.resumed_labels = labels_named(plan_, detail_of(row)["resumed"].string());
    if (kind == "sink")
        stored_rules_[std::string(detail_of(row)["alias"].string())] = detail_of(row)["allow"];
    // What came with a flag is a part of the run, and not of its configuration.
    const std::string_view source = row["sink"].string();
    if (kind == "untrusted" && (source == "resume" || (source == "workspace" && !plan_.workspace)))
        plan_.untrusted_sources.emplace_back(source);
    if (kind == "admit") admit();
    if (!guard_) return;
    if (kind == "untrusted" && row["detail"].string() == "its revealed text")
        std::ignore = guard_->labels.distrust(source, "its revealed text");
    if (kind == "approval" && row["decision"].string() == "wait")
        asked_[call_of(row)] = row["detail"].string();
    if (kind == "intent" || kind == "denial") play(row);
    if (kind == "stream") open_stream(row);
    if (kind == "outcome") finish(row);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);  // The guard frees an ended call on the loop's next turn.
}

void Comparison::end_run() {
    for (const auto& [number, replayed] : std::exchange(open_, {})) note(*replayed);
    guard_.reset();
}

void Comparison::begin_run(const json::Value& row) {
    end_run();
    asked_.clear();
    stored_rules_.clear();
    plan_.untrusted_sources = configured_sources_;
    plan_.resumed_labels = 0;
    run_ = row["detail"].string();
    ++runs_;
}

void Comparison::admit() {
    end_run();
    std::ignore = guard_.emplace(plan_, policy_, log_).begin();
}

// Only these are judged by the very bytes that the transcript has.
bool Comparison::has_request(const json::Value& row, const SinkPlan& sink) const {
    const bool whole_result = sink.alias == "result" && !plan_.stream_result;
    return has_arguments_ && (sink.callable || whole_result) &&
           (row["request"].is_string() || row["request_head"].is_string());
}

// Without its request, a call is known to pass `allow` only by the rule that it passed before, and to fail it
// only if no rule has been added.
bool Comparison::http_rules_agree(const json::Value& row, const HttpSink& sink) const {
    const auto stored = stored_rules_.find(sink.sink.alias);
    if (stored == stored_rules_.end()) return false;
    const auto is_kept = [&sink](std::string_view rule) { return std::ranges::count(sink.allow, rule) != 0; };
    const json::Array& before = stored->second.array();
    if (const auto rule = allowed_by(row); rule && is_kept(*rule)) return true;
    if (row["reason"].string() != "http_rule")
        return std::ranges::all_of(before, is_kept, &json::Value::string);
    return std::ranges::all_of(sink.allow, [&before](const std::string& rule) {
        return std::ranges::count(before, rule, &json::Value::string) != 0;
    });
}

void Comparison::play(const json::Value& row) {
    const bool denied = row["kind"].string() == "denial";
    const auto why_asked = asked_.extract(call_of(row));
    const bool asked = !why_asked.empty();
    const std::string_view reason = row["reason"].string();
    if (!row["sink"].is_string() || (denied && !asked && !is_configurations_denial(reason))) return;
    const SinkPlan* sink = sink_named(plan_, row["sink"].string());
    // --workspace and `cordon shell` bring these two without a word in the configuration.
    if (sink == nullptr && (row["sink"].string() == "workspace" || row["sink"].string() == "terminal"))
        return;

    ++calls_;
    const auto replayed = std::make_shared<Replayed>(Replayed{.number = call_of(row),
                                                              .sink = std::string(row["sink"].string()),
                                                              .met_a_ceiling = reason == "sink_ceiling"});
    if (denied) replayed->was.end = "deny";
    if (asked) replayed->was.asked = why_asked.mapped();
    if (sink == nullptr) {
        replayed->now = {"deny", "the configuration has no such sink"};
        return note(*replayed);
    }
    policy_.knows_request = replayed->knows_request = has_request(row, *sink);
    const HttpSink* http = http_sink_of(plan_, *sink);
    const bool rules_agree = http == nullptr || replayed->knows_request || http_rules_agree(row, *http);
    replayed->certain = rules_agree && !policy_.must_guess(*sink);
    // A call that was denied for what it said must not be played without it: that would raise the run's
    // labels.
    const bool needs_request = reason == "http_rule" || row["detail"].is_string() || !replayed->certain;
    if (denied && !asked && !replayed->knows_request && !replayed->met_a_ceiling && needs_request) {
        if (reason != "http_rule" || !rules_agree) ++unknown_;
        return;
    }
    start_call(row, *sink, replayed);
    open_[call_of(row)] = replayed;
    if (denied) finish(row);  // No outcome will come.
}

void Comparison::start_call(const json::Value& row, const SinkPlan& sink,
                            const std::shared_ptr<Replayed>& replayed) {
    const std::weak_ptr<Replayed> weak = replayed;
    auto example = std::make_unique<ExampleCall>(plan_, sink);
    example->on_dispatch = [weak](Ticket ticket) { weak.lock()->ticket = std::move(ticket); };
    Request request{.body = "{}"};
    if (replayed->knows_request) request.body = row["request"].string();
    if (replayed->knows_request && !sink.callable && plan_.protocol != Protocol::frames)
        request.body = json::dump(json::Object{{"text", request.body}});
    if (const HttpSink* http = http_sink_of(plan_, sink); http != nullptr && replayed->knows_request) {
        Addressed routed = http_.route(http - plan_.http.data(),
                                       std::string(row["request_head"].string()) + '\n', request.body);
        example->real = std::move(routed.sink);
        request = std::move(routed.request);
    }
    // A server's stderr has labels that the run has not met.
    if (sink.alias == "stderr") request.labels = labels_named(plan_, row["labels"].string());
    // So have hidden values. The audit does not say in which arguments they stood, only that they asked.
    if (row["detail"].string().ends_with(hidden::audit_mark)) {
        request.labels = labels_named(plan_, row["labels"].string());
        request.hidden = {.arguments = {""},
                          .misplaced = replayed->was.asked == hidden::misplaced_words,
                          .answers_guard = sink.callable && !sink.reads_handles};
    }

    replayed->call = guard_->open(std::move(example), std::move(request), [weak](const Message& message) {
        const auto own = weak.lock();
        if (!own || !message.refused || info(*message.refused).failure) return;
        own->now.end = own->ticket ? "withheld" : "deny";
        own->now.reason = info(*message.refused).word;
        if (!own->call->rule().empty() && message.refused == Reason::policy)
            own->now.reason += " (rule " + own->call->rule() + ')';
    });
    replayed->call->start();
    if (replayed->call->state() != CallState::waiting) return;
    // The approver is taken to do what was done: the later calls are those of a run in which this one went
    // so.
    replayed->now.asked = replayed->call->why_asked();
    std::ignore = replayed->call->decide(row["kind"].string() == "intent", 0);
}

void Comparison::open_stream(const json::Value& row) {
    const auto found = open_.find(call_of(row));
    if (found == open_.end()) return;
    Replayed& replayed = *found->second;
    policy_.knows_request = replayed.knows_request;
    replayed.streaming = replayed.ticket && replayed.ticket->hider() == nullptr && replayed.ticket->open({});
}

void Comparison::finish(const json::Value& row) {
    const auto node = open_.extract(call_of(row));
    if (!node) return;
    Replayed& replayed = *node.mapped();
    const std::string_view reason = row["reason"].string();
    if (row["kind"].string() == "outcome" && (reason == "policy" || reason == "response_ceiling"))
        replayed.was.end = "withheld";
    if (!replayed.ticket) return note(replayed);

    policy_.knows_request = replayed.knows_request;
    const std::int64_t size = row["kind"].string() == "outcome" ? row["bytes"].integer().value_or(0) : 0;
    const std::string filler(std::clamp<std::int64_t>(size, 0, max_response_size), ' ');
    if (!replayed.call->sink().plan().callable) {
        replayed.ticket->delivered();
        if (replayed.was.end == "withheld")
            replayed.was.end = "allow";  // It was cut by a piece that is not kept apart.
    } else if (row["decision"].string() == "error") {
        replayed.ticket->fail(Reason::upstream_error);
    } else if (replayed.streaming) {
        replayed.ticket->close(filler);
    } else {
        if (hidden::Hider* const hider = replayed.ticket->hider()) hider->exempt();
        replayed.ticket->answer({.body = filler});
    }
    note(replayed);
}

void Comparison::note(const Replayed& replayed) {
    const Fate& was = replayed.was;
    const Fate& now = replayed.now;
    // A rule that could not be judged was taken at its mildest, so only what the others deny is certain. That
    // a ceiling has opened is worth knowing all the same.
    const bool newly_stopped = now.end != "allow" && !now.asked && (now.end == "deny" || was.end == "allow");
    const bool certain = replayed.certain || newly_stopped;
    if (!certain) ++unknown_;
    if (!certain && !replayed.met_a_ceiling) return;

    const bool asks_alike = was.asked.has_value() == now.asked.has_value();
    if (asks_alike && was.end == now.end) return;
    const auto word = [asks_alike](const Fate& fate) { return fate.asked && !asks_alike ? "ask" : fate.end; };
    differences_.emplace_back(
        json::Object{{"run", run_},
                     {"call", replayed.number},
                     {"sink", replayed.sink},
                     {"was", word(was)},
                     {"now", word(now)},
                     {"reason", asks_alike ? now.reason : now.asked.value_or(now.reason)},
                     {"certain", certain}});
}

json::Value Comparison::as_json() const {
    return json::Object{
        {"runs", runs_}, {"calls", calls_}, {"unknown", unknown_}, {"differences", differences_}};
}

std::string Comparison::as_text() const {
    std::string text;
    for (const json::Value& each : differences_) {
        const std::string_view reason = each["reason"].string();
        text += fmt::format("run {} call {:<4} {:<16} {} -> {}{}{}{}\n", each["run"].string(),
                            each["call"].digits(), each["sink"].string(), each["was"].string(),
                            each["now"].string(), reason.empty() ? "" : "  ", reason,
                            each["certain"].is_true() ? "" : "  (unless a rule that was not judged says no)");
    }
    text += fmt::format("runs: {}; calls: {}; decided otherwise: {}\n", runs_, calls_, differences_.size());
    if (unknown_ == 0) return text;
    return text + fmt::format("not judged in full: {}; rules for them read what {}\n", unknown_,
                              has_arguments_
                                  ? "the transcript does not have, or a parameter that --set gives"
                                  : "the audit does not have, so pass --key, and --set for parameters");
}

}  // namespace cordon::gatewayd
