#include "gatewayd/guard/sinks/model_call.hpp"

#include "common/protocol/model_routes.hpp"
#include "common/sys/pace.hpp"
#include "gatewayd/model/retry.hpp"

namespace cordon::gatewayd {
namespace {

constexpr const char* json_head = "Content-Type: application/json\r\n";
constexpr const char* event_stream_head = "Content-Type: text/event-stream\r\nCache-Control: no-cache\r\n";
// Only that a comment came is passed on, not what it said.
constexpr std::string_view keep_alive = ": keep-alive\n\n";
constexpr std::size_t max_error_page = 16 << 10;
constexpr std::uint16_t bad_gateway = 502;

void add_note(std::string& notes, std::string_view note) {
    notes.append(notes.empty() ? "" : ", ").append(note);
}

// Any bytes, such as a proxy's HTML page, as text that JSON can carry.
std::string as_text(std::string_view page) {
    const std::string quoted = json::dump(page.substr(0, max_error_page));
    return std::string(json::parse(quoted, {.mend = true}).value_or(json::Value()).string());
}

}  // namespace

Response model_error(Dialect api, std::uint16_t status, std::string_view code, std::string_view message) {
    return {status, json_head, json::dump(api_error(api, status, code, message))};
}

Response model_refusal(Dialect api, const Refusal& why) {
    std::uint16_t status = 403;
    if (why.reason == Reason::upstream_error) status = bad_gateway;
    if (why.reason == Reason::upstream_timeout) status = 504;
    const std::string message = explain(why.reason) + (why.note.empty() ? "" : " " + why.note);
    return model_error(api, status, info(why.reason).word, message);
}

ModelCall::ModelCall(const ModelOrder& order, const Limits& limits, Http& http, std::uint64_t& tokens_used)
    : order_(order),
      api_(info(order.model.api).dialect),
      limits_(limits),
      http_(http),
      tokens_used_(tokens_used),
      events_(limits.frame),
      watch_(api_),
      idle_([this] { ticket_->fail(Reason::upstream_timeout); }),
      total_([this] { ticket_->fail(Reason::upstream_timeout); }) {}

std::string ModelCall::detail() const {
    std::string notes = "allow:" + std::string(order_.allowed_by);
    if (order_.purpose == Purpose::token_count) notes += " token_count";
    if (order_.filtered.removed > 0) notes += " removed:" + std::to_string(order_.filtered.removed);
    return notes;
}

std::optional<Refusal> ModelCall::closed() const {
    if (order_.filtered.refused) return Refusal{Reason::provider_feature, std::string(order_.filtered.what)};
    if (limits_.tokens && tokens_used_ >= *limits_.tokens) return Refusal{Reason::token_budget};
    return std::nullopt;
}

std::string ModelCall::url() const {
    const std::string& query = order_.model.query;
    return order_.model.endpoint.url + std::string(order_.path) + (query.empty() ? "" : "?" + query);
}

void ModelCall::dispatch(Ticket ticket) {
    ticket_ = std::move(ticket);
    const Request& checked = ticket_->request();
    Transfer::Request request{
        .url = url(), .headers = {"Content-Type: application/json"}, .body = checked.body, .tell_head = true};
    for (const auto& [name, value] : checked.headers)
        request.headers.push_back(name + ": " + std::string(value.string()));
    total_.start(limits_.model_total);
    // A model that does not stream is silent until it is done.
    if (order_.wants_stream) idle_.start(limits_.model_idle);
    transfer_.emplace(http_, http_.route(order_.model.endpoint), std::move(request), [this] { progress(); });
}

// The silence of a provider that is held back is not its own.
void ModelCall::hold(bool held) {
    if (stage_ == Stage::waiting || std::exchange(held_, held) == held) return;
    transfer_->hold(held);
    if (held) return idle_.stop();
    idle_.start(limits_.model_idle);
}

void ModelCall::progress() {
    const bool streams = transfer_->status() == 200 && transfer_->is_event_stream();
    if (!held_ && (streams || order_.wants_stream)) idle_.start(limits_.model_idle);
    if (streams) return relay_events();
    if (transfer_->body.size() > limits_.frame) return ticket_->fail(Reason::response_too_large);
    if (!transfer_->done()) return;
    if (!transfer_->whole()) return fail(transfer_->trouble());
    if (transfer_->status() == 200) return relay_whole();
    if (transfer_->status() >= 400 && transfer_->status() < 600) return relay_error();
    fail(transfer_->trouble());
}

void ModelCall::relay_whole() {
    const json::Value body = json::parse(transfer_->body.view(), {.mend = true}).value_or(json::Value());
    if (!body.is_object()) return fail("its answer is not a JSON object");
    if (model::is_error_reply(body)) {
        trouble_ = "HTTP 200 with an error";
        return relay_error();
    }
    const Response response{200, json_head, json::dump(body)};
    received_ = response.body.size();
    final_usage_ = model::usage_of(api_, body);
    ticket_->answer(response);
}

// Agents read an error's status and words to decide whether to wait, shorten the prompt or give up.
void ModelCall::relay_error() {
    const auto status = static_cast<std::uint16_t>(transfer_->status());
    const json::Value body = json::parse(transfer_->body.view(), {.mend = true}).value_or(json::Value());
    Response response{status, json_head, json::dump(body)};
    if (status == 401 || model::is_authentication_error(body)) {
        response.body = json::dump(model::authentication_error(api_));
    } else if (!body.is_object() && !body.is_array()) {
        const std::string page = as_text(transfer_->body.view());
        response = model_error(api_, status, info(Reason::upstream_error).word,
                               page.empty() ? transfer_->trouble() : page);
    }
    const model::RetryAdvice advice{transfer_->header("retry-after"), transfer_->header("retry-after-ms"),
                                    transfer_->header("x-should-retry")};
    response.headers += model::retry_headers(advice, std::chrono::system_clock::now());
    ticket_->answer(response, Reason::upstream_error);
}

void ModelCall::relay_events() {
    // The head goes at once: clients give up on one that is late, however alive the provider is.
    if (stage_ == Stage::waiting) {
        stage_ = Stage::streaming;
        if (!ticket_->open({200, event_stream_head})) return;
    }
    std::vector<model::Event> events;
    const bool fits = events_.feed(transfer_->body.view(), events);
    transfer_->body.clear();
    if (!relay_comment()) return;
    for (const model::Event& event : events) {
        pace();
        if (!relay_event(event)) return;
    }
    if (!fits) return ticket_->fail(Reason::response_too_large);
    if (!transfer_->done()) return;
    if (!transfer_->whole()) return fail(transfer_->trouble());
    if (stage_ == Stage::failing) return ticket_->close({}, Reason::upstream_error);
    if (!watch_.choices_finished()) return fail("its stream ended early");
    final_usage_ = watch_.usage();
    ticket_->close();
}

bool ModelCall::relay_comment() {
    return !events_.take_comment() || ticket_->pass(keep_alive);
}

bool ModelCall::relay_event(const model::Event& given) {
    using Seen = model::StreamWatch::Verdict;
    model::Event event{json::mended(given.name), json::mended(given.data)};
    const Seen verdict = watch_.see(event);
    if (verdict == Seen::malformed) {
        fail("an event is not a JSON object");
        return false;
    }
    if (verdict == Seen::bad_key) event = model::error_event(api_, model::authentication_error(api_));
    std::string chunk;
    model::write_event(chunk, event);
    received_ += chunk.size();

    if (verdict == Seen::failing) stage_ = Stage::failing;
    if (verdict == Seen::pass || verdict == Seen::failing) return ticket_->pass(chunk);
    if (verdict == Seen::last) {
        final_usage_ = watch_.usage();
        ticket_->close(chunk);
    } else {
        trouble_ = "error event";
        ticket_->close(chunk, Reason::upstream_error);
    }
    return false;
}

void ModelCall::fail(std::string trouble) {
    trouble_ = std::move(trouble);
    ticket_->fail(Reason::upstream_error);
}

Response ModelCall::refusal(const Refusal& why, bool in_stream) const {
    const bool knows_cause = why.reason == Reason::upstream_error && !trouble_.empty();
    const Refusal told{why.reason, knows_cause ? "(" + trouble_ + ")" : why.note};
    if (!in_stream) return model_refusal(api_, told);
    const std::string message = explain(told.reason) + (told.note.empty() ? "" : " " + told.note);
    Response last;
    model::write_event(last.body, model::error_event(api_, model::error_body(api_, message)));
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
    transfer_.reset();
    // A request that the provider turned down costs nothing. One that was cut off does.
    const bool turned_down = status != 200 && why == Reason::upstream_error;
    if (!turned_down && order_.purpose == Purpose::completion) charge(outcome);
    return outcome;
}

// Without a final count, four bytes make a token: hanging up early must not be a way around the budget.
void ModelCall::charge(Outcome& outcome) {
    model::Usage usage = final_usage_.value_or(watch_.usage());
    if (!final_usage_ || !usage.reported) {
        if (usage.input == 0) usage.input = static_cast<std::int64_t>(ticket_->request().body.size() / 4);
        usage.output = std::max(usage.output, static_cast<std::int64_t>(received_ / 4));
        add_note(outcome.detail, "tokens estimated");
    }
    tokens_used_ += usage.input + usage.output;
    outcome.tokens_in = usage.input;
    outcome.tokens_out = usage.output;
}

}  // namespace cordon::gatewayd
