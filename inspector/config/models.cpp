// [models.*]
#include <algorithm>
#include <set>
#include <tuple>

#include "common/json/json.hpp"
#include "inspector/config/sections.hpp"

namespace cordon::inspector {
namespace {

void read_model_endpoint(const Table& table, Model& model) {
    model.endpoint = read_endpoint(table, "url");
    std::string& url = model.endpoint.url;
    if (const std::size_t mark = url.find('?'); mark != std::string::npos) {
        model.query = url.substr(mark + 1);
        url.resize(mark);
    }
    while (url.ends_with('/')) url.pop_back();
    const ApiInfo& api = info(model.api);
    if (!url.ends_with("/v1") && !url.ends_with("/v1beta") && !url.ends_with("/v1alpha")) url += api.version;
    const Secret key = read_secret_source(table, "key_");
    if (key.given())
        model.endpoint.headers.push_back({std::string(api.key_header), std::string(api.key_prefix), key});
}

// A path goes through lists without naming them, but people write "messages[].name" too.
std::vector<std::string> read_field_paths(const Table& table) {
    std::vector<std::string> paths = table.texts("fields");
    for (std::string& path : paths) {
        while (path.contains("[]")) path.erase(path.find("[]"), 2);
        if (path.starts_with("header:")) path = json::fold_case(path);
        const std::string_view keys = std::string_view(path).substr(0, path.find(':'));
        if (keys.empty() || keys.starts_with('.') || keys.ends_with('.') || keys.contains("..") ||
            path.ends_with(':')) {
            table.fail(
                "fields",
                "each is a key, or keys joined by dots, such as \"messages.name\"; a colon adds a type, as "
                "in \"tools:new_tool\"");
        }
    }
    return paths;
}

// Azure's data sources and Gemini's tools have no type, and go by the name of a member.
bool may_reach_further(const Model& model, std::string_view entry) {
    const bool is_of_body = !entry.starts_with("header:") && !entry.starts_with("anthropic-beta:");
    return (is_of_body && entry.contains(':')) || entry == "data_sources" ||
           (info(model.api).dialect == Dialect::gemini && entry.starts_with("tools."));
}

std::string read_fixed_fields(const Table& table) {
    if (!table.has("fixed")) return "";
    const Table fixed = table.table("fixed");
    for (const std::string_view key : {"model", "stream"}) {
        if (fixed.has(key)) fixed.fail(key, "is the agent's to choose; remove it");
    }
    const auto value = json::parse(fixed.json_text(), json::max_depth / 2);
    if (!value) table.fail("fixed", "must be JSON values, at most 32 levels deep");
    return json::dump(*value);
}

Model read_model(const Table& models, const std::string& alias, const Plan& plan) {
    const Words keys{"api",      "url",    "key_file", "key_env", "key_command", "key_refresh", "allow",
                     "features", "fields", "fixed",    "headers", "ca_file",     "proxy"};
    Model model{.sink = read_callable(models, alias, keys, plan, Answers::from_the_request)};
    const Table table = models.table(alias);
    table.require("api", "\"openai-chat\"");
    table.require("allow", "[\"model-name\"]");
    model.api = static_cast<Api>(table.choice("api", names_of(apis)));
    read_model_endpoint(table, model);
    model.allow = table.texts("allow");
    model.features = table.texts("features");
    for (const std::string& feature : model.features)
        std::ignore =
            table.lookup("features", feature, Words(feature_names.begin(), feature_names.end()), "feature");
    model.extra_fields = read_field_paths(table);
    // Each feature lets the provider read something that the run did not send, and so may a tool or a part of
    // which Cordon knows nothing.
    model.sink.trusted = model.features.empty() &&
                         std::ranges::none_of(model.extra_fields, [&model](const std::string& entry) {
                             return may_reach_further(model, entry);
                         });
    model.fixed = read_fixed_fields(table);
    return model;
}

}  // namespace

void read_models(const Table& models, Plan& plan) {
    std::set<std::tuple<Dialect, Paths, std::string>> taken;
    for (const std::string& alias : models.keys()) {
        const Model& model = plan.models.emplace_back(read_model(models, alias, plan));
        for (const std::string& name : std::set(model.allow.begin(), model.allow.end())) {
            if (!taken.emplace(info(model.api).dialect, info(model.api).paths, name).second)
                models.table(alias).fail("allow",
                                         "another model of this API allows \"" + name + "\" too; keep one");
        }
    }
}

}  // namespace cordon::inspector
