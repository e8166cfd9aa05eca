#include "gatewayd/guard/sinks/model_call.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "gatewayd/model/dialect.hpp"

namespace cordon::gatewayd {
namespace {

using courier::ReplyState;

constexpr const char* json_head = "Content-Type: application/json\r\n";
constexpr const char* event_stream_head = "Content-Type: text/event-stream\r\nCache-Control: no-cache\r\n";
constexpr std::string_view retry_headers = "Retry-After retry-after-ms x-should-retry";
constexpr std::uint16_t bad_gateway = 502;

void add_note(std::string& notes, std::string_view note) {
    notes.append(notes.empty() ? "" : ", ").append(note);
}

std::string words_for(const Refusal& why) {
    return explain(why.reason) + (why.note.empty() ? "" : " " + why.note);
}

// The length of the events at the front that are whole.
std::size_t whole_events(std::string_view stream) {
    const std::size_t last = stream.rfind("\n\n");
    return last == std::string_view::npos ? 0 : last + 2;
}

}  // namespace

std::string ModelOrder::path() const {
    std::string filled(route.path);
    if (const std::size_t at = filled.find(model_mark); at != std::string::npos)
        filled.replace(at, model_mark.size(), name);
    return filled;
}

Response model_error(Dialect dialect, std::uint16_t status, std::string_view code, std::string_view message) {
    return {status, json_head, json::dump(api_error(dialect, status, code, message))};
}

Response model_refusal(Dialect dialect, const Refusal& why) {
    std::uint16_t status = 403;
    if (why.reason == Reason::upstream_error) status = bad_gateway;
    if (why.reason == Reason::upstream_timeout) status = 504;
    return model_error(dialect, status, info(why.reason).word, words_for(why));
}

ModelCall::ModelCall(ModelOrder order, const Limits& limits, Http& http, ModelLedger& ledger)
    : order_(std::move(order)),
      dialect_(order_.reading.dialect),
      limits_(limits),
      http_(http),
      ledger_(ledger),
      idle_([this] { ticket_->fail(Reason::upstream_timeout); }),
      total_([this] { ticket_->fail(Reason::upstream_timeout); }) {}

// A rule about the model's name must hold where only the path has it too.
std::optional<json::Value> ModelCall::arguments(const Request& request, const json::Wanted& wanted) const {
    std::optional<json::Value> parsed = Sink::arguments(request, wanted);
    if (parsed && !request.target.empty()) parsed->set("model", order_.name);
    return parsed;
}

std::string ModelCall::detail() const {
    constexpr std::array<std::string_view, 4> purposes{"", " token_count", " compaction", " embedding"};
    std::string notes = "allow:" + std::string(order_.allowed_by);
    notes += purposes.at(std::to_underlying(order_.route.purpose));
    if (order_.removed.count > 0) notes += " removed:" + std::to_string(order_.removed.count);
    std::string names;
    for (const std::string& name : order_.removed.known) add_note(names, name);
    return names.empty() ? notes : notes + " (" + names + ')';
}

std::optional<Refusal> ModelCall::closed() const {
    if (order_.refusal) return Refusal{Reason::provider_feature, std::string(order_.refusal->why)};
    if (limits_.tokens && ledger_.tokens_used >= *limits_.tokens) return Refusal{Reason::token_budget};
    return std::nullopt;
}

void ModelCall::dispatch(Ticket ticket) {
    ticket_ = std::move(ticket);
    const Request& checked = ticket_->request();
    const Model& model = order_.model;
    std::string query(order_.route.query);
    query.append(query.empty() || model.query.empty() ? "" : "&").append(model.query);
    Transfer::Request request{.url = model.endpoint.url + order_.path() + (query.empty() ? "" : "?" + query),
                              .headers = {"Content-Type: application/json"},
                              .tell_head = true,
                              .lent_body = checked.body,
                              .model = order_.reading};
    if (!model::operator_sets(model, "accept"))
        request.headers.emplace_back(order_.reading.wants_stream ? "Accept: text/event-stream"
                                                                 : "Accept: application/json");
    for (const auto& [name, value] : checked.headers)
        request.headers.push_back(name + ": " + std::string(value.string()));
    total_.start(limits_.model_total);
    // A model that does not stream is silent until it is done.
    if (order_.reading.wants_stream) idle_.start(limits_.model_idle);
    transfer_.emplace(http_, http_.route(model.endpoint), std::move(request), [this] { progress(); });
    if (order_.removed.count > 0) ledger_.tell_operator(order_);
}

// The silence of a provider that is held back is not its own.
void ModelCall::hold(bool held) {
    if (!streaming_ || std::exchange(held_, held) == held) return;
    transfer_->hold(held);
    if (held) return idle_.stop();
    idle_.start(limits_.model_idle);
}

void ModelCall::progress() {
    const bool streams = transfer_->is_event_stream();
    if (!held_ && (streams || order_.reading.wants_stream)) idle_.start(limits_.model_idle);
    if (streams && !forward_events()) return;
    if (transfer_->body.size() > limits_.frame) return ticket_->fail(Reason::response_too_large);
    if (transfer_->done()) finish();
}

bool ModelCall::forward_events() {
    // The head goes at once: clients give up on one that is late, however alive the provider is.
    if (!std::exchange(streaming_, true) && !ticket_->open(head())) return false;
    // Only whole events go, so that an error can follow at any time. The one that may be the last waits for
    // the outcome's row.
    std::string_view ready = transfer_->body.view();
    if (info(transfer_->report().state).has_ending && !ready.empty()) ready.remove_suffix(1);
    ready = ready.substr(0, whole_events(ready));
    received_ += ready.size();
    if (ready.empty()) return true;
    if (!ticket_->pass(ready)) return false;
    transfer_->body.consume(ready.size());
    return true;
}

void ModelCall::finish() {
    const ReplyState state = transfer_->report().state;
    const long status = transfer_->status();
    if (!transfer_->whole() || (status != 200 && (status < 400 || status >= 600)))
        return fail(transfer_->trouble());
    if (state == ReplyState::too_large) return ticket_->fail(Reason::response_too_large);
    if (!info(state).has_ending) return fail(info(state).trouble);

    trouble_ = info(state).trouble;
    const bool succeeded = state == ReplyState::complete && status == 200;
    const auto failure = succeeded ? std::nullopt : std::optional(Reason::upstream_error);
    // The transfer, and its buffer, end with the call.
    Response response = head();
    response.body = transfer_->body.view();
    received_ += response.body.size();
    streaming_ ? ticket_->close(response.body, failure) : ticket_->answer(response, failure);
}

Response ModelCall::head() const {
    Response response{static_cast<std::uint16_t>(transfer_->status()),
                      streaming_ ? event_stream_head : json_head};
    for (std::string_view names : {retry_headers, model::table_of(dialect_).replies.headers}) {
        while (!names.empty()) {
            const std::string_view name = model::take_word(names);
            const std::string value = transfer_->header(json::fold_case(name));
            if (!value.empty()) response.headers.append(name).append(": ").append(value).append("\r\n");
        }
    }
    return response;
}

void ModelCall::fail(std::string_view trouble) {
    trouble_ = trouble;
    ticket_->fail(Reason::upstream_error);
}

Response ModelCall::refusal(const Refusal& why, bool in_stream) const {
    Refusal told = why;
    if (why.reason == Reason::upstream_error && !trouble_.empty()) told.note = "(" + trouble_ + ")";
    // The name is the agent's own word, which it may have back though the audit may not.
    if (why.reason == Reason::provider_feature && order_.refusal && !order_.refusal->name.empty())
        told.note = '"' + order_.refusal->name + "\": " + why.note;
    if (!in_stream) return model_refusal(dialect_, told);
    Response last;
    model::write_event(
        last.body, model::error_event(dialect_, api_error(dialect_, 500, "server_error", words_for(told))));
    return last;
}

Outcome ModelCall::stop(std::optional<Reason> why) {
    idle_.stop();
    total_.stop();
    Outcome outcome;
    const long status = transfer_->status();
    if (status != 0 && status != 200) add_note(outcome.detail, "HTTP " + std::to_string(status));
    if (why && !transfer_->failure().empty()) {
        add_note(outcome.detail, transfer_->failure());
    } else if (status == 200 && !trouble_.empty()) {
        add_note(outcome.detail, trouble_);
    }
    if (transfer_->secret_removed()) add_note(outcome.detail, "secret removed");
    // A request that the provider turned down costs nothing. One that was cut off does.
    const bool turned_down = status != 200 && why == Reason::upstream_error;
    if (!turned_down && order_.route.purpose != Purpose::token_count) charge(outcome);
    transfer_.reset();
    return outcome;
}

// Without a final count, four bytes make a token: hanging up early must not be a way around the budget.
void ModelCall::charge(Outcome& outcome) {
    const courier::ModelReport& report = transfer_->report();
    std::size_t input = report.input;
    std::size_t output = report.output;
    if (report.state != ReplyState::complete || report.counted == 0) {
        if (input == 0) input = ticket_->request().body.size() / 4;
        // An embedding is numbers, and no tokens.
        if (order_.route.purpose != Purpose::embedding) output = std::max(output, received_ / 4);
        add_note(outcome.detail, "tokens estimated");
    }
    ledger_.tokens_used += input + output;
    outcome.tokens_in = input;
    outcome.tokens_out = output;
}

}  // namespace cordon::gatewayd
