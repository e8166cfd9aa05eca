#include "gatewayd/guard/sinks/models.hpp"

#include <algorithm>

#include "common/protocol/model_routes.hpp"
#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/model_call.hpp"

namespace cordon::gatewayd {
namespace {

struct Choice {
    const Model* model = nullptr;
    std::string_view entry;
};

// An exact name wins, then the longest prefix.
Choice choose_model(const Plan& plan, Dialect api, std::string_view name) {
    Choice best;
    for (const Model& model : plan.models) {
        if (info(model.api).dialect != api || name.empty()) continue;
        for (const std::string_view entry : model.allow) {
            if (entry == name) return {&model, entry};
            if (allows_model(entry, name) && entry.size() > best.entry.size()) best = {&model, entry};
        }
    }
    return best;
}

// Some models search the web by their name alone, and a `*` must not admit those unasked.
bool searches_by_name(const Choice& choice, std::string_view name) {
    if (std::ranges::count(choice.model->features, "web_search") != 0) return false;
    constexpr std::array<std::string_view, 3> marks{":online", "-search", "-deep-research"};
    const std::string folded = json::fold_case(name);
    const std::string named = json::fold_case(choice.entry);
    return std::ranges::any_of(
        marks, [&](std::string_view mark) { return folded.contains(mark) && !named.contains(mark); });
}

model::Filtered filter_for(const Choice& choice, Purpose purpose, json::Value& body) {
    if (searches_by_name(choice, body["model"].string()))
        return {.refused = true,
                .what = "a model that searches needs \"web_search\" in the model's `features`"};
    const Model& chosen = *choice.model;
    model::Filtered filtered =
        model::filter_request(info(chosen.api).dialect, body, chosen.features, chosen.extra_fields, purpose);
    if (!chosen.fixed.empty()) filtered.removed += model::fix_fields(body, json::parse(chosen.fixed).value());
    return filtered;
}

json::Object headers_for(const Model& chosen, std::string_view beta) {
    if (info(chosen.api).dialect != Dialect::messages) return {};
    json::Object headers{{"anthropic-version", "2023-06-01"}};
    const std::string betas = model::filter_anthropic_beta(beta, chosen.features);
    if (!betas.empty()) headers.push_back({"anthropic-beta", betas});
    return headers;
}

}  // namespace

Models::Models(Guard& guard, Http& http, Outlets& /*outlets*/) : plan_(guard.plan), http_(http) {}

std::optional<Routed> Models::route(std::string_view head, std::string_view text) {
    const ModelRoute* route = model_route_of(head.substr(0, head.find_first_of("?\n")));
    if (route == nullptr || route->path.contains(model_mark)) return std::nullopt;
    const Dialect api = route->dialect;
    const Purpose purpose = route->purpose;
    constexpr std::string_view beta_line = "\nanthropic-beta: ";
    std::string_view beta =
        head.contains(beta_line) ? head.substr(head.find(beta_line) + beta_line.size()) : "";
    beta = beta.substr(0, beta.find('\n'));
    json::Value body = json::parse(text, {.mend = true}).value_or(json::Value());
    if (!body.is_object()) {
        const std::string_view word = body.is_array() ? "batch" : "bad_json";
        const std::string message = "Cordon refused this request: " + std::string(word);
        return std::unexpected(TurnedAway{word, model_error(api, 400, word, message)});
    }
    const Choice choice = choose_model(plan_, api, body["model"].string());
    if (choice.model == nullptr) {
        const Refusal why{Reason::unknown_model};
        return std::unexpected(TurnedAway{why, model_refusal(api, why)});
    }
    const model::Filtered filtered = filter_for(choice, purpose, body);
    const ModelOrder order{*choice.model, choice.entry, purpose, filtered, body["stream"].is_true(),
                           route->path};
    return Addressed{std::make_unique<ModelCall>(order, plan_.limits, http_, tokens_used_),
                     {.headers = headers_for(*choice.model, beta), .body = json::dump(body)}};
}

json::Array Models::offered() const {
    json::Array entries;
    for (const Model& model : plan_.models) {
        for (const std::string& entry : model.allow)
            entries.emplace_back(
                json::Object{{"name", entry}, {"dialect", std::to_underlying(info(model.api).dialect)}});
    }
    return entries;
}

}  // namespace cordon::gatewayd
