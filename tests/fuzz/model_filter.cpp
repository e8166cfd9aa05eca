// What the filter lets through must pass again unchanged, and without features must show no way out.
#include <algorithm>

#include "gatewayd/model/filter.hpp"
#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

using namespace model;

bool is_among(std::initializer_list<std::string_view> words, std::string_view word) {
    return std::ranges::find(words, word) != words.end();
}

// A deny list on purpose: it shares nothing with the filter's tables.
bool shows_way_out(const json::Value& value) {
    if (is_among({"mcp", "web_search", "web_search_20250305", "code_interpreter", "item_reference"},
                 value["type"].string())) {
        return true;
    }
    for (const auto& [key, member] : value.object()) {
        const std::string name = json::fold_case(key);
        if (is_among(
                {"file_id", "server_url", "mcp_servers", "previous_response_id", "fileuri", "urlcontext"},
                name))
            return true;
        if (name.ends_with("url") && member.is_string() && !member.string().starts_with("data:")) return true;
        const bool nests = is_among({"messages", "system", "content", "output", "source", "tools",
                                     "tool_choice", "image_url", "file", "contents", "parts", "filedata"},
                                    name);
        if (nests && shows_way_out(member)) return true;
    }
    return std::ranges::any_of(value.array(), shows_way_out);
}

// The tree that an outline stands for.
json::Value tree_of(json::Node node) {
    if (!node.is_array() && !node.is_object()) return json::parse(node.text()).value();
    json::Value tree = node.is_array() ? json::Value(json::Array{}) : json::Value(json::Object{});
    for (json::Node part = node.first(); part; part = part.next()) {
        if (node.is_array()) tree.if_array()->push_back(tree_of(part));
        if (node.is_object()) tree.set(part.key(), tree_of(part));
    }
    HOLDS(json::dump(tree) == json::dump(json::parse(node.text()).value()));
    return tree;
}

void check_filter(Dialect dialect, json::Node request, const std::vector<std::string>& features) {
    const Model model{.features = features};
    const Filtered first = filter_request(model, {dialect}, request);
    if (first.refusal) return;
    const json::Value body = json::parse(first.body).value();
    if (features.empty())
        HOLDS(!shows_way_out(body) && !shows_way_out(body["input"]) && !body["store"].is_true());
    const json::Outline sent = json::outline(first.body).value();
    const Filtered second = filter_request(model, {dialect}, json::Node(sent));
    HOLDS(!second.refusal && second.removed.count == 0 && second.body == first.body);
}

void check_model_filter(std::string_view text) {
    for (std::size_t api = 0; api < apis.size(); ++api) {
        Removals removed;
        for (const auto& [name, value] : filter_headers({.api = static_cast<Api>(api)}, text, removed)) {
            HOLDS(!name.contains("key") && !name.contains("auth"));
            HOLDS(std::ranges::all_of(value.string(), [](char c) { return c >= ' ' && c <= '~'; }));
        }
    }

    const auto body = json::parse(text);
    const auto document = json::outline(text);
    HOLDS(body.has_value() == document.has_value());
    if (!body) return;
    const json::Node request(*document);
    HOLDS(json::dump(tree_of(request)) == json::dump(*body));
    for (std::size_t dialect = 0; dialect < dialect_count; ++dialect) {
        check_filter(static_cast<Dialect>(dialect), request, {});
        check_filter(static_cast<Dialect>(dialect), request, {feature_names.begin(), feature_names.end()});
    }
}

Seeds model_filter_seeds() {
    return {
        ("anthropic-beta: prompt-caching-2024-07-31, mcp-client-2025-04-04\n"
         "originator: a\nx-goog-api-key: k\n"),
        R"( { "contents" : [ {"parts":[{"te\u0078t":"a\n"},{"file_data":{"fileUri":"https://a"}}]} ] , "tools":[{"urlContext":{}}]})",
        (R"({"model":"m","store":true,"messages":[{"role":"user","content":[{"type":"text","text":"a"},)"
         R"({"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0KGgo="}}]}],)"
         R"("tools":[{"type":"function","function":{"name":"f","parameters":{}}}],"tool_choice":"auto"})"),
        (R"({"model":"m","input":[{"type":"function_call_output","call_id":"c","output":"a"},)"
         R"({"role":"user","content":[{"type":"input_file","file_id":"f"}]}],"tools":[{"type":"mcp","server_url":"u"}]})"),
        (R"({"model":"m","max_tokens":1,"system":"s","messages":[{"role":"user","content":[{"type":"tool_result",)"
         R"("content":[{"type":"image","source":{"type":"url","url":"u"}}]}]}],"tools":[{"type":"web_search_20250305"}]})")};
}

const Target model_filter_target("model_filter", check_model_filter, model_filter_seeds);

}  // namespace
}  // namespace cordon::fuzz
