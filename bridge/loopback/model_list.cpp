#include "bridge/loopback/model_list.hpp"

#include <algorithm>
#include <set>

#include "common/protocol/model_routes.hpp"

namespace cordon::bridge {
namespace {

constexpr std::string_view list_path = "/v1/models";
constexpr std::string_view one_model_path = "/v1/models/";

// With the members of both OpenAI's and Anthropic's shape.
json::Value describe_model(std::string_view name) {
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

bool is_model_list(std::string_view path) {
    return path == list_path || path.starts_with(one_model_path);
}

ModelList list_models(const Request& request, const Terms& terms) {
    const bool anthropic = request.fields.contains("anthropic-version");
    std::set<std::string_view> entries;
    for (const json::Value& entry : terms.models) {
        if (!anthropic || entry["anthropic"].is_true()) entries.insert(entry["name"].string());
    }
    if (request.path == list_path) {
        json::Array models;
        for (const std::string_view entry : entries) {
            if (!entry.ends_with('*')) models.push_back(describe_model(entry));
        }
        return {.body = json::dump(
                    json::Object{{"object", "list"}, {"data", std::move(models)}, {"has_more", false}})};
    }
    const std::string name = with_slashes(std::string(request.path.substr(one_model_path.size())));
    const bool is_text =
        !name.empty() && std::ranges::all_of(name, [](char c) { return c > ' ' && c <= '~'; });
    if (is_text &&
        std::ranges::any_of(entries, [&name](std::string_view entry) { return allows_model(entry, name); }))
        return {.body = json::dump(describe_model(name))};
    const Api api = anthropic ? Api::anthropic_messages : Api::openai_chat;
    return {404, api_error(api, 404, "model_not_found", "The model is not in the operator's allow list.")};
}

}  // namespace cordon::bridge
