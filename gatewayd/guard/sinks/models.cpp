#include "gatewayd/guard/sinks/models.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>
#include <utility>

#include "common/protocol/model_routes.hpp"
#include "gatewayd/guard/guard.hpp"
#include "gatewayd/guard/sinks/outlets.hpp"
#include "gatewayd/model/dialect.hpp"

namespace cordon::gatewayd {
namespace {

struct Choice {
    const Model* model = nullptr;
    const ModelRoute* route = nullptr;
    std::string_view entry;          // Of `allow`.
    std::string_view named_in_path;  // Or else the body names the model.
};

std::string_view path_of(std::string_view head) {
    return head.substr(0, head.find_first_of("?\n"));
}

Choice way_to(const Model& model, std::string_view path) {
    for (const ModelRoute& route : model_routes) {
        if (route.dialect != info(model.api).dialect || route.paths != info(model.api).paths) continue;
        if (const auto named = match(route, path)) return {&model, &route, "", *named};
    }
    return {};
}

// An exact name wins, then the longest prefix.
Choice choose_model(const Plan& plan, std::string_view path, std::string_view named_in_body) {
    Choice best;
    for (const Model& model : plan.models) {
        Choice way = way_to(model, path);
        const std::string_view name = way.named_in_path.empty() ? named_in_body : way.named_in_path;
        if (way.route == nullptr || name.empty()) continue;
        for (const std::string& entry : model.allow) {
            way.entry = entry;
            if (entry == name) return way;
            if (allows_model(entry, name) && entry.size() > best.entry.size()) best = way;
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

bool has_parameter(std::string_view head, std::string_view parameter) {
    std::string_view query = model::take_word(head, '\n');
    std::ignore = model::take_word(query, '?');
    while (!query.empty()) {
        if (model::take_word(query, '&') == parameter) return true;
    }
    return false;
}

// OpenAI's embeddings are the same beside either of its dialects, and stand in one table.
Dialect dialect_of(const ModelRoute& route) {
    const bool is_shared = route.purpose == Purpose::embedding && route.dialect == Dialect::responses;
    return is_shared ? Dialect::chat : route.dialect;
}

Routed turn_away(Dialect dialect, std::string_view word, std::string_view advice = {}) {
    const std::string message = "Cordon refused this request: " + std::string(word) + std::string(advice);
    return std::unexpected(TurnedAway{word, model_error(dialect, 400, word, message)});
}

}  // namespace

Models::Models(Guard& guard, Http& http, Outlets& outlets)
    : guard_(guard),
      http_(http),
      outlets_(outlets),
      ledger_{.tell_operator = [this](const ModelOrder& order) { tell_operator(order); }} {}

std::optional<Routed> Models::route(std::string_view head, std::string_view text) {
    const ModelRoute* const asked = model_route_of(path_of(head));
    if (asked == nullptr) return std::nullopt;
    if (!asked->query.empty() && !has_parameter(head, asked->query))
        return turn_away(asked->dialect, "bad_request", "; this path needs ?" + std::string(asked->query));

    std::string mended;
    auto document = json::outline(text);
    if (!document && document.error().fault == json::Fault::encoding) {
        mended = json::mended(text);
        document = json::outline(mended);
    }
    const json::Node request = document ? json::Node(*document) : json::Node();
    if (!request.is_object()) return turn_away(asked->dialect, request.is_array() ? "batch" : "bad_json");
    return address(head, request);
}

Routed Models::address(std::string_view head, json::Node request) {
    const std::string named_in_body = request["model"].string();
    const Choice choice = choose_model(guard_.plan, path_of(head), named_in_body);
    if (choice.model == nullptr) {
        const Refusal why{Reason::unknown_model};
        return std::unexpected(TurnedAway{why, model_refusal(model_route_of(path_of(head))->dialect, why)});
    }
    const ModelRoute& route = *choice.route;
    const Limits& limits = guard_.plan.limits;
    const model::Occasion occasion{dialect_of(route), route.purpose, choice.named_in_path};
    model::Filtered filtered = model::filter_request(*choice.model, occasion, request);
    ModelOrder order{.model = *choice.model,
                     .route = route,
                     .name = choice.named_in_path.empty() ? named_in_body : std::string(choice.named_in_path),
                     .allowed_by = choice.entry,
                     .reading = {limits.frame, occasion.dialect, route.streams || request["stream"].is_true(),
                                 filtered.hides_usage},
                     .refusal = std::move(filtered.refusal),
                     .removed = std::move(filtered.removed)};
    if (searches_by_name(choice, order.name))
        order.refusal = {"a model that searches needs \"web_search\" in the model's `features`"};
    if (order.refusal) tell_operator(order);

    // A refused request is audited and transcribed as the agent gave it.
    Request checked{
        .target = choice.named_in_path.empty() ? "" : "POST " + order.path(),
        .headers = model::filter_headers(*choice.model, head.substr(head.find('\n') + 1), order.removed),
        .body = order.refusal ? std::string(request.text()) : std::move(filtered.body)};
    return Addressed{std::make_unique<ModelCall>(std::move(order), limits, http_, ledger_),
                     std::move(checked)};
}

void Models::tell_operator(const ModelOrder& order) {
    const std::string opening = "model " + order.model.sink.alias + ": ";
    if (order.refusal) {
        if (!order.refusal->name.empty())
            show_once(opening + "refused \"" + order.refusal->name +
                      "\": " + std::string(order.refusal->why));
        return;
    }
    guard_.log.count_removed(order.removed.count);
    for (const std::string& name : order.removed.unknown)
        show_once(fmt::format("{}removed \"{}\"; the model's `fields` can admit it", opening, name));
}

// The agent chose these names, so they are payload, and leave only as its own errors would, or in
// the panel.
void Models::show_once(const std::string& line) {
    constexpr std::size_t most_lines = 64;
    if (shown_.size() == most_lines || !shown_.insert(line).second) return;
    guard_.panel.remarks.push_back(line);
    if (!guard_.plan.stderr_sink) return;
    guard_.open(outlets_.stderr_text(), {.body = "cordon: " + line + '\n'}, [](const Message&) {})->start();
}

json::Array Models::offered() const {
    json::Array entries;
    for (const Model& model : guard_.plan.models) {
        for (const std::string& entry : model.allow)
            entries.emplace_back(
                json::Object{{"name", entry}, {"dialect", std::to_underlying(info(model.api).dialect)}});
    }
    return entries;
}

}  // namespace cordon::gatewayd
