// What the filter lets through must pass again unchanged, and without features must show no way out.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "gatewayd/model/filter.hpp"

using namespace cordon;
using namespace cordon::model;

namespace {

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

void check_filter(Api api, json::Value body, const std::vector<std::string>& features) {
    const Filtered first = filter_request(api, body, features, {});
    if (first.refused == first.what.empty()) std::abort();
    if (first.refused) return;
    if (features.empty() &&
        (shows_way_out(body) || shows_way_out(body["input"]) || body["store"].is_true())) {
        std::abort();
    }
    const std::string sent = json::dump(body);
    const Filtered second = filter_request(api, body, features, {});
    if (second.refused || second.removed != 0 || json::dump(body) != sent) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const std::string betas = filter_anthropic_beta(text, {});
    if (betas.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-,") != std::string::npos) std::abort();

    const auto body = json::parse(text);
    if (!body) return 0;
    for (const Api api : {Api::openai_chat, Api::openai_responses, Api::anthropic_messages}) {
        check_filter(api, *body, {});
        check_filter(api, *body, {feature_names.begin(), feature_names.end()});
    }
    return 0;
}
