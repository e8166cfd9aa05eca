// What the bridge and the guard both know of each dialect: its paths, and the shape of its errors.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/json/json.hpp"
#include "common/protocol/api.hpp"

namespace cordon {

enum class Purpose : std::uint8_t { completion, token_count, compaction, embedding };

struct ModelRoute {
    Dialect dialect;
    Paths paths;
    Purpose purpose;
    // On the loopback a path is both of these. Upstream, the model's `url` takes the place of `base`, so the
    // agent never chooses a version, a project or a region. A `*` stands for the rest of a segment.
    std::string_view base, path;
    bool streams = false;    // Whatever the body says.
    std::string_view query;  // A parameter that the request must have, and that is sent on.
};

inline constexpr std::string_view model_mark = "{model}";

// For each API, the first row that fits is taken.
inline constexpr auto model_routes = [] {
    using enum Dialect;
    using enum Paths;
    using enum Purpose;
    constexpr std::string_view project = "/v1*/projects/*/locations/*";
    // clang-format off
    return std::to_array<ModelRoute>({
        {chat, usual, completion, "/v1", "/chat/completions"},
        {chat, usual, embedding, "/v1", "/embeddings"},
        {chat, usual, completion, "/v1", "/deployments/{model}/chat/completions"},
        {chat, usual, embedding, "/v1", "/deployments/{model}/embeddings"},

        {responses, usual, completion, "/v1", "/responses"},
        {responses, usual, token_count, "/v1", "/responses/input_tokens"},
        {responses, usual, compaction, "/v1", "/responses/compact"},
        {responses, usual, embedding, "/v1", "/embeddings"},

        {messages, usual, completion, "/v1", "/messages"},
        {messages, usual, token_count, "/v1", "/messages/count_tokens"},
        {messages, vertex, token_count, project, "/publishers/anthropic/models/count-tokens:rawPredict"},
        {messages, vertex, completion, project, "/publishers/anthropic/models/{model}:rawPredict"},
        {messages, vertex, completion, project, "/publishers/anthropic/models/{model}:streamRawPredict", true},

        {gemini, usual, completion, "/v1*", "/models/{model}:generateContent"},
        {gemini, usual, completion, "/v1*", "/models/{model}:streamGenerateContent", true, "alt=sse"},
        {gemini, usual, token_count, "/v1*", "/models/{model}:countTokens"},
        {gemini, usual, embedding, "/v1*", "/models/{model}:embedContent"},
        {gemini, usual, embedding, "/v1*", "/models/{model}:batchEmbedContents"},
        // A client that was given a key, as the agent is, names no project.
        {gemini, vertex, completion, "/v1*", "/publishers/google/models/{model}:generateContent"},
        {gemini, vertex, completion, "/v1*", "/publishers/google/models/{model}:streamGenerateContent", true, "alt=sse"},
        {gemini, vertex, token_count, "/v1*", "/publishers/google/models/{model}:countTokens"},
    });
    // clang-format on
}();

// Nothing unless `path` is this route's. Otherwise the model that it names, which is empty if it names none.
// That name goes into a URL, so it holds nothing that a server could read as a part of the URL's structure.
constexpr std::optional<std::string_view> match(const ModelRoute& route, std::string_view path) {
    constexpr std::string_view name_characters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.@";
    std::string_view model;
    for (std::string_view pattern : {route.base, route.path}) {
        while (!pattern.empty()) {
            if (pattern.starts_with(model_mark)) {
                model = path.substr(0, path.find_first_not_of(name_characters));
                if (model.empty() || model.starts_with('.')) return std::nullopt;
                path.remove_prefix(model.size());
                pattern.remove_prefix(model_mark.size());
                continue;
            }
            if (pattern.front() != '*' && !path.starts_with(pattern.front())) return std::nullopt;
            path.remove_prefix(pattern.front() == '*' ? std::min(path.find('/'), path.size()) : 1);
            pattern.remove_prefix(1);
        }
    }
    return path.empty() ? std::optional(model) : std::nullopt;
}

// The first route that has this path, or nullptr.
constexpr const ModelRoute* model_route_of(std::string_view path) {
    const auto* found = std::ranges::find_if(
        model_routes, [path](const ModelRoute& route) { return match(route, path).has_value(); });
    return found != model_routes.end() ? found : nullptr;
}

// An entry of `allow` is a name, or the start of one and a `*`.
constexpr bool allows_model(std::string_view entry, std::string_view name) {
    return entry.ends_with('*') ? name.starts_with(entry.substr(0, entry.size() - 1)) : name == entry;
}

// An error body in the dialect's own shape.
inline json::Value api_error(Dialect dialect, int status, std::string_view code, std::string_view message) {
    struct Class {
        int status;
        std::string_view type, google_type;
    };
    constexpr auto classes = std::to_array<Class>({
        {400, "invalid_request_error", "INVALID_ARGUMENT"},
        {401, "authentication_error", "UNAUTHENTICATED"},
        {403, "permission_error", "PERMISSION_DENIED"},
        {404, "not_found_error", "NOT_FOUND"},
        {429, "rate_limit_error", "RESOURCE_EXHAUSTED"},
        {500, "api_error", "INTERNAL"},
    });
    const auto* found = std::ranges::find(classes, std::min(status, 500), &Class::status);
    const Class& kind = found != classes.end() ? *found : classes.front();

    using json::Object;
    if (dialect == Dialect::gemini)
        return Object{
            {"error", Object{{"code", status}, {"message", message}, {"status", kind.google_type}}}};
    if (dialect == Dialect::messages)
        return Object{{"type", "error"}, {"error", Object{{"type", kind.type}, {"message", message}}}};
    return Object{
        {"error", Object{{"type", kind.type}, {"message", message}, {"param", nullptr}, {"code", code}}}};
}

}  // namespace cordon
