#include "bridge/loopback/model_list.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "common/protocol/model_routes.hpp"

namespace cordon::bridge {
namespace {

// What follows the list's own path: nothing, or a slash and a name.
std::optional<std::string_view> after_list(std::string_view path) {
    for (const std::string_view list : {"/v1/models", "/v1beta/models"}) {
        if (!path.starts_with(list)) continue;
        const std::string_view rest = path.substr(list.size());
        if (rest.empty() || rest.starts_with('/')) return rest;
    }
    return std::nullopt;
}

json::Value describe_model(Dialect dialect, std::string_view name) {
    if (dialect == Dialect::gemini) {
        return json::Object{{"name", "models/" + std::string(name)},
                            {"displayName", name},
                            {"supportedGenerationMethods", json::Array{"generateContent", "countTokens"}}};
    }
    // With the members of both OpenAI's and Anthropic's shape.
    return json::Object{{"id", name},
                        {"object", "model"},
                        {"type", "model"},
                        {"display_name", name},
                        {"owned_by", "cordon"},
                        {"created", 0},
                        {"created_at", "1970-01-01T00:00:00Z"}};
}

// SDKs escape the slash in a name such as "openai/gpt-5".
std::string with_slashes(std::string name) {
    for (std::size_t at = name.find("%2F"); at != std::string::npos; at = name.find("%2F", at))
        name.replace(at, 3, "/");
    return name;
}

}  // namespace

Dialect dialect_of(const Request& request) {
    if (const ModelRoute* route = model_route_of(request.path)) return route->dialect;
    if (request.path.starts_with("/v1/messages") || request.fields.contains("anthropic-version"))
        return Dialect::messages;
    if (request.path.starts_with("/v1beta") || request.fields.contains("x-goog-api-key"))
        return Dialect::gemini;
    return Dialect::chat;
}

bool is_model_list(std::string_view path) {
    return after_list(path) && model_route_of(path) == nullptr;
}

ModelList list_models(const Request& request, const Terms& terms) {
    const Dialect dialect = dialect_of(request);
    std::set<std::string_view> entries;
    for (const json::Value& entry : terms.models) {
        // A client that does not say what it speaks is shown them all.
        if (dialect == Dialect::chat || entry["dialect"].integer() == std::to_underlying(dialect))
            entries.insert(entry["name"].string());
    }
    const std::string_view rest = after_list(request.path).value_or("");
    if (rest.empty()) {
        json::Array models;
        for (const std::string_view entry : entries) {
            if (!entry.ends_with('*')) models.push_back(describe_model(dialect, entry));
        }
        if (dialect == Dialect::gemini)
            return {.body = json::dump(json::Object{{"models", std::move(models)}})};
        return {.body = json::dump(
                    json::Object{{"object", "list"}, {"data", std::move(models)}, {"has_more", false}})};
    }
    const std::string name = with_slashes(std::string(rest.substr(1)));
    const bool is_text =
        !name.empty() && std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~'; });
    if (is_text &&
        std::ranges::any_of(entries, [&name](std::string_view entry) { return allows_model(entry, name); }))
        return {.body = json::dump(describe_model(dialect, name))};
    return {404, json::dump(api_error(dialect, 404, "model_not_found",
                                      "The model is not in the operator's allow list."))};
}

}  // namespace cordon::bridge
