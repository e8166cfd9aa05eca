#include "gatewayd/guard/sinks/models.hpp"

#include "common/sys/pace.hpp"
#include "gatewayd/model/filter.hpp"
#include "gatewayd/model/reply.hpp"

namespace cordon::gatewayd {
namespace {

constexpr const char* json_type = "Content-Type: application/json\r\n";

Response model_refusal(Api api, const Refusal& why) {
    const std::uint16_t status = why.reason == Reason::upstream_timeout ? 504 : 403;
    const std::string message = explain(why.reason) + (why.note.empty() ? "" : " " + why.note);
    return {status, json_type, api_error(api, status, info(why.reason).word, message)};
}

class ModelCall final : public Sink {
public:
    ModelCall(const Model& chosen, const Limits& limits, Http& http, std::uint64_t& tokens_used)
        : model_(chosen),
          limits_(limits),
          http_(http),
          tokens_used_(tokens_used),
          events_(limits.frame),
          watch_(chosen.api),
          idle_([this] { ticket_->fail(Reason::upstream_timeout); }),
          total_([this] { ticket_->fail(Reason::upstream_timeout); }) {}

    std::optional<Refusal> unfit;  // By the filter.
    bool wants_stream = false;

    [[nodiscard]] const SinkPlan& plan() const override { return model_.sink; }
    [[nodiscard]] std::string_view identity() const override { return model_.endpoint.url; }

    [[nodiscard]] std::optional<Refusal> closed() const override {
        if (unfit) return unfit;
        if (limits_.tokens && tokens_used_ >= *limits_.tokens) return Refusal{Reason::token_budget};
        return std::nullopt;
    }

    void dispatch(Ticket ticket) override {
        const Request& checked = ticket_.emplace(std::move(ticket)).request();
        Transfer::Request request{
            .url = model_.endpoint.url + std::string(api_paths.at(static_cast<int>(model_.api))),
            .headers = {"Content-Type: application/json"},
            .body = checked.body};
        for (const auto& [name, value] : checked.headers)
            request.headers.push_back(name + ": " + std::string(value.string()));
        total_.start(limits_.model_total);
        // A model that does not stream is silent until it is done.
        idle_.start(wants_stream ? limits_.model_idle : limits_.model_total);
        transfer_.emplace(http_, route(), std::move(request), [this] { progress(); });
    }

    Outcome stop(std::optional<Reason> why) override {
        idle_.stop();
        total_.stop();
        const long status = transfer_->status();
        transfer_.reset();
        // A request that the provider turned down costs nothing. One that was cut off does.
        if (status != 200 && why == Reason::upstream_error) return {};
        // Without a final count, four bytes make a token: hanging up early must not be a way around the
        // budget.
        model::Usage usage = final_usage_.value_or(watch_.usage());
        const bool reported = final_usage_ && usage.reported;
        if (!reported && usage.input == 0)
            usage.input = static_cast<std::int64_t>(ticket_->request().body.size() / 4);
        if (!reported) usage.output = std::max(usage.output, static_cast<std::int64_t>(received_ / 4));
        tokens_used_ += usage.input + usage.output;
        return {usage.input, usage.output, reported ? "" : "tokens estimated"};
    }

    [[nodiscard]] Response refusal(const Refusal& why, bool in_stream) const override {
        if (!in_stream)
            return error_ && why.reason == Reason::upstream_error ? *error_ : model_refusal(model_.api, why);
        Response last;
        model::write_event(last.body,
                           model::error_event(model_.api, known_.empty() ? explain(why.reason) : known_));
        return last;
    }

private:
    [[nodiscard]] const Route& route() const { return http_.route(model_.endpoint); }

    void progress() {
        idle_.start(limits_.model_idle);
        if (transfer_->is_event_stream()) return relay_events();
        if (transfer_->body.size() > limits_.frame) return ticket_->fail(Reason::response_too_large);
        if (transfer_->done()) relay_whole();
    }

    void relay_events() {
        using Verdict = model::StreamWatch::Verdict;
        std::vector<model::Event> events;
        const bool fits = events_.feed(transfer_->body.view(), events);
        transfer_->body.clear();
        for (const model::Event& event : events) {
            pace();
            const Verdict verdict = watch_.see(event);
            std::string chunk;
            model::write_event(chunk, event);
            if (verdict == Verdict::error || transfer_->secret_removed()) {
                return fail_upstream(json::parse(event.data).value_or(json::Value()));
            }
            const Response head{200, "Content-Type: text/event-stream\r\nCache-Control: no-cache\r\n"};
            if (received_ == 0 && !ticket_->open(head)) return;
            received_ += chunk.size();
            if (verdict == Verdict::last) {
                final_usage_ = watch_.usage();
                return ticket_->close(chunk);
            }
            if (!ticket_->pass(chunk)) return;
        }
        if (!fits) return ticket_->fail(Reason::response_too_large);
        if (transfer_->done()) fail_upstream({});
    }

    void relay_whole() {
        const json::Value body = json::parse(transfer_->body.view(), {.mend = true}).value_or(json::Value());
        const Response response{200, json_type, json::dump(body)};
        const bool good = transfer_->whole() && transfer_->status() == 200 && !model::is_error_reply(body);
        if (!good || transfer_->secret_removed()) return fail_upstream(body);
        received_ = response.body.size();
        final_usage_ = model::usage_of(model_.api, body);
        ticket_->answer(response);
    }

    // The status tells the agent whether to try again. The provider's words stay here.
    void fail_upstream(const json::Value& body) {
        known_ = model::known_error(body);
        const long status = transfer_->status();
        const auto passed_on = static_cast<std::uint16_t>(status >= 400 && status < 600 ? status : 502);
        const std::string message = explain(Reason::upstream_error) + " (" + transfer_->trouble() + ")";
        error_ = {passed_on, json_type,
                  known_.empty()
                      ? api_error(model_.api, passed_on, info(Reason::upstream_error).word, message)
                      : json::dump(model::error_body(model_.api, known_))};
        ticket_->fail(Reason::upstream_error);
    }

    const Model& model_;
    const Limits& limits_;
    Http& http_;
    std::uint64_t& tokens_used_;
    std::optional<Ticket> ticket_;
    model::EventReader events_;
    model::StreamWatch watch_;
    std::size_t received_ = 0;
    std::optional<model::Usage> final_usage_;
    std::string known_;
    std::optional<Response> error_;
    Timer idle_, total_;
    std::optional<Transfer> transfer_;
};

}  // namespace

Routed Models::route(Api api, std::string_view beta, std::string_view text) {
    auto body = json::parse(text, {.mend = true});
    if (!body || !body->is_object()) {
        const std::string_view word = body && body->is_array() ? "batch" : "bad_json";
        const std::string message = "Cordon refused this request: " + std::string(word);
        return std::unexpected(TurnedAway{word, {400, json_type, api_error(api, 400, word, message)}});
    }
    const Model* chosen = choose(api, std::as_const(*body)["model"].string());
    if (chosen == nullptr) {
        const Refusal why{Reason::unknown_model};
        return std::unexpected(TurnedAway{why, model_refusal(api, why)});
    }
    auto call = std::make_unique<ModelCall>(*chosen, plan_.limits, http_, tokens_used_);
    const auto filtered = model::filter_request(api, *body, chosen->features, chosen->extra_fields);
    if (filtered.refused) call->unfit = {Reason::provider_feature, std::string(filtered.what)};
    call->wants_stream = std::as_const(*body)["stream"].is_true();

    Request request{.body = json::dump(*body)};
    if (api == Api::anthropic_messages) {
        request.headers.push_back({"anthropic-version", "2023-06-01"});
        const std::string betas = model::filter_anthropic_beta(beta, chosen->features);
        if (!betas.empty()) request.headers.push_back({"anthropic-beta", betas});
    }
    return Addressed{std::move(call), std::move(request)};
}

// An exact name wins, then the longest prefix.
const Model* Models::choose(Api api, std::string_view name) const {
    const Model* best = nullptr;
    std::size_t best_length = 0;
    for (const Model& model : plan_.models) {
        if (model.api != api || name.empty()) continue;
        for (const std::string_view pattern : model.allow) {
            if (pattern == name) return &model;
            if (pattern.ends_with('*') && name.starts_with(pattern.substr(0, pattern.size() - 1)) &&
                pattern.size() > best_length) {
                best = &model;
                best_length = pattern.size();
            }
        }
    }
    return best;
}

}  // namespace cordon::gatewayd
