#include "gatewayd/guard/sinks/models.hpp"

#include "gatewayd/guard/sinks/replies.hpp"
#include "gatewayd/model/filter.hpp"

namespace cordon::gatewayd {

using wire::Kind;

namespace {

// An event is relayed as the provider wrote it, and its encoder may have escaped a letter of the key.
bool event_echoes_key(const Route& route, std::string_view chunk, std::string_view data) {
    if (route.echoed_in(chunk)) return true;
    if (!data.contains("\\u") && !data.contains("\\/")) return false;
    const auto value = json::parse(data, json::max_depth + 1);
    return !value || route.echoed_in(json::dump(*value));
}

}  // namespace

Models::Models(const Plan& plan, Guard& guard, Http& http, Send send)
    : plan_(plan), guard_(guard), http_(http), send_(std::move(send)) {}

bool Models::call(std::uint32_t id, Api api, std::string_view beta, std::string_view request) {
    if (calls_.contains(id)) return false;
    auto body = json::parse(request);
    if (!body || !body->is_object()) {
        const std::string word = body && body->is_array() ? "batch" : "bad_json";
        guard_.note_refusal(word);
        send_(Kind::reply, id, 400, api_error(api, 400, word, "Cordon refused this request: " + word));
        return true;
    }
    const auto deny = [&](const Model* model, Reason why, std::string_view note = {}) {
        guard_.deny(model != nullptr ? &model->sink : nullptr, why, note);
        refuse(id, api, why, note);
    };
    const Model* model = choose(api, std::as_const(*body)["model"].string());
    if (model == nullptr) {
        deny(nullptr, reason::unknown_model);
    } else if (const auto filtered = model::filter_request(api, *body, model->features, model->extra_fields);
               filtered.refused) {
        deny(model, reason::provider_feature, filtered.what);
    } else if (plan_.limits.tokens && tokens_used_ >= *plan_.limits.tokens) {
        deny(model, reason::token_budget);
    } else {
        dispatch(id, *model, beta, *body);
    }
    return true;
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

void Models::dispatch(std::uint32_t id, const Model& model, std::string_view beta, const json::Value& body) {
    Transfer::Request request{
        .url = model.endpoint.url + std::string(api_paths.at(static_cast<int>(model.api))),
        .headers = {"Content-Type: application/json"},
        .body = json::dump(body)};
    const auto ticket = guard_.authorize(model.sink, model.endpoint.url, body, request.body);
    if (!ticket) return refuse(id, model.api, ticket.error());
    if (model.api == Api::anthropic_messages) {
        request.headers.emplace_back("anthropic-version: 2023-06-01");
        const std::string betas = model::filter_anthropic_beta(beta, model.features);
        if (!betas.empty()) request.headers.push_back("anthropic-beta: " + betas);
    }
    Call& call =
        calls_.try_emplace(id, model, *ticket, request.body.size(), plan_.limits.frame).first->second;
    const auto expire = [this, id] { fail(id, reason::upstream_timeout); };
    call.total.emplace(expire).start(plan_.limits.model_total);
    // A model that does not stream is silent until it is done.
    call.idle.emplace(expire).start(body["stream"].is_true() ? plan_.limits.model_idle
                                                             : plan_.limits.model_total);
    call.transfer.emplace(http_, http_.route(model.endpoint), std::move(request),
                          [this, id] { progress(id); });
}

void Models::cancel(std::uint32_t id) {
    if (calls_.contains(id)) fail(id, reason::cancelled);
}

void Models::progress(std::uint32_t id) {
    Call& call = calls_.at(id);
    call.idle->start(plan_.limits.model_idle);
    if (call.transfer->is_event_stream()) return relay_events(id, call);
    if (call.transfer->body.size() > plan_.limits.frame) return fail(id, reason::response_too_large);
    if (call.transfer->done()) relay_whole(id, call);
}

void Models::relay_events(std::uint32_t id, Call& call) {
    using Verdict = model::StreamWatch::Verdict;
    std::vector<model::Event> events;
    const bool fits = call.events.feed(call.transfer->body.view(), events);
    call.transfer->body.clear();

    for (const model::Event& event : events) {
        const Verdict verdict = call.watch.see(event);
        std::string chunk;
        model::write_event(chunk, event);
        if (verdict == Verdict::error ||
            event_echoes_key(http_.route(call.model.endpoint), chunk, event.data)) {
            return fail(id, reason::upstream_error,
                        model::known_error(json::parse(event.data).value_or(json::Value())));
        }
        Reason why = call.streamed_bytes == 0 ? guard_.open_stream(call.ticket) : Reason{};
        if (why.empty()) why = guard_.extend_stream(call.ticket, call.streamed_bytes + chunk.size());
        if (!why.empty()) return fail(id, why);
        call.streamed_bytes += chunk.size();
        call.digest.add(chunk);
        if (verdict == Verdict::pass) {
            send_(Kind::chunk, id, 0, chunk);
            continue;
        }
        // The outcome's row comes before the event that tells the agent that all went well.
        const auto usage = charge(call.watch.usage(), call.request_bytes, call.streamed_bytes, true);
        why = guard_.settle(call.ticket, {}, {call.streamed_bytes, call.digest.hex(), usage});
        if (!why.empty()) return fail(id, why);
        send_(Kind::chunk, id, 0, chunk);
        send_(Kind::stream_end, id, 1, {});
        calls_.erase(id);
        return;
    }
    if (!fits) return fail(id, reason::response_too_large);
    if (call.transfer->done()) fail(id, reason::upstream_error);
}

void Models::relay_whole(std::uint32_t id, Call& call) {
    const json::Value body = json::parse(call.transfer->body.view()).value_or(json::Value());
    const std::string reply = json::dump(body);
    if (!call.transfer->whole() || call.transfer->status() != 200 || !body.is_object() ||
        model::is_error_reply(body) || http_.route(call.model.endpoint).echoed_in(reply)) {
        return fail(id, reason::upstream_error, model::known_error(body));
    }
    const auto usage = charge(model::usage_of(call.model.api, body), call.request_bytes, reply.size(), true);
    const Reason why = guard_.release(call.ticket, reply, usage);
    why.empty() ? send_(Kind::reply, id, 200, reply) : refuse(id, call.model.api, why);
    calls_.erase(id);
}

void Models::fail(std::uint32_t id, Reason why, std::string_view known) {
    const auto node = calls_.extract(id);
    Call& call = node.mapped();
    const Api api = call.model.api;
    const long status = call.transfer->status();
    Receipt receipt;
    // A request that the provider turned down costs nothing. One that was cut off does.
    if (status == 200 || why != reason::upstream_error) {
        receipt.usage = charge(call.watch.usage(), call.request_bytes, call.streamed_bytes, false);
    }
    if (call.streamed_bytes > 0) receipt = {call.streamed_bytes, call.digest.hex(), receipt.usage};
    guard_.settle(call.ticket, why, receipt);

    if (call.streamed_bytes > 0) {
        std::string chunk;
        model::write_event(chunk,
                           model::error_event(api, known.empty() ? explain_denial(why) : std::string(known)));
        send_(Kind::chunk, id, 0, chunk);
        return send_(Kind::stream_end, id, 0, {});
    }
    if (why != reason::upstream_error) return refuse(id, api, why);
    // The status tells the agent whether to try again. The provider's words stay here.
    const int passed_on = status >= 400 && status < 600 ? static_cast<int>(status) : 502;
    send_(Kind::reply, id, static_cast<std::uint16_t>(passed_on),
          known.empty()
              ? api_error(api, passed_on, why, explain_denial(why) + " (" + call.transfer->trouble() + ")")
              : json::dump(model::error_body(api, known)));
}

void Models::refuse(std::uint32_t id, Api api, Reason why, std::string_view note) {
    const std::uint16_t status = why == reason::upstream_timeout ? 504 : 403;
    send_(Kind::reply, id, status,
          api_error(api, status, why, explain_denial(why).append(note.empty() ? "" : " ").append(note)));
}

// Without a final count, four bytes make a token: hanging up early must not be a way around the budget.
model::Usage Models::charge(model::Usage usage, std::size_t bytes_in, std::size_t bytes_out, bool final) {
    usage.reported = usage.reported && final;
    if (!usage.reported) {
        if (usage.input == 0) usage.input = static_cast<std::int64_t>(bytes_in / 4);
        usage.output = std::max(usage.output, static_cast<std::int64_t>(bytes_out / 4));
    }
    tokens_used_ += usage.input + usage.output;
    return usage;
}

}  // namespace cordon::gatewayd
