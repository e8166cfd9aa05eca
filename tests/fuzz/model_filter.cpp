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
        if (is_among({"file_id", "server_url", "mcp_servers", "previous_response_id"}, name)) return true;
        if (name.ends_with("url") && member.is_string() && !member.string().starts_with("data:")) return true;
        const bool nests = is_among({"messages", "system", "content", "output", "source", "tools",
                                     "tool_choice", "image_url", "file"},
                                    name);
        if (nests && shows_way_out(member)) return true;
    }
    return std::ranges::any_of(value.array(), shows_way_out);
}

void check_filter(Dialect api, json::Value body, const std::vector<std::string>& features) {
    const Filtered first = filter_request(api, body, features, {});
    HOLDS(first.refused != first.what.empty());
    if (first.refused) return;
    if (features.empty())
        HOLDS(!shows_way_out(body) && !shows_way_out(body["input"]) && !body["store"].is_true());
    const std::string sent = json::dump(body);
    const Filtered second = filter_request(api, body, features, {});
    HOLDS(!second.refused && second.removed == 0 && json::dump(body) == sent);
}

void check_model_filter(std::string_view text) {
    const std::string betas = filter_anthropic_beta(text, {});
    HOLDS(betas.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-,") == std::string::npos);

    const auto body = json::parse(text);
    if (!body) return;
    for (const Dialect api : {Dialect::chat, Dialect::responses, Dialect::messages}) {
        check_filter(api, *body, {});
        check_filter(api, *body, {feature_names.begin(), feature_names.end()});
    }
}

Seeds model_filter_seeds() {
    return {
        "prompt-caching-2024-07-31, mcp-client-2025-04-04",
        R"({"model":"m","store":true,"messages":[{"role":"user","content":[{"type":"text","text":"a"},)"
        R"({"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0KGgo="}}]}],)"
        R"("tools":[{"type":"function","function":{"name":"f","parameters":{}}}],"tool_choice":"auto"})",
        R"({"model":"m","input":[{"type":"function_call_output","call_id":"c","output":"a"},)"
        R"({"role":"user","content":[{"type":"input_file","file_id":"f"}]}],"tools":[{"type":"mcp","server_url":"u"}]})",
        R"({"model":"m","max_tokens":1,"system":"s","messages":[{"role":"user","content":[{"type":"tool_result",)"
        R"("content":[{"type":"image","source":{"type":"url","url":"u"}}]}]}],"tools":[{"type":"web_search_20250305"}]})"};
}

const Target model_filter_target("model_filter", check_model_filter, model_filter_seeds);

}  // namespace
}  // namespace cordon::fuzz
