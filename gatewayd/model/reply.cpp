#include "gatewayd/model/reply.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

namespace cordon::model {
namespace {

// By Dialect, in the order of StreamWatch::counts_. Only Anthropic leaves cached tokens out of its input
// count.
constexpr std::array<std::array<std::string_view, 4>, 3> usage_keys{{
    {"completion_tokens", "prompt_tokens"},
    {"output_tokens", "input_tokens"},
    {"output_tokens", "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"},
}};

// Read as a double, so that 12.0 and 1e400 count too.
std::int64_t clamped_count(const json::Value& number) {
    const double value = std::strtod(std::string(number.digits()).c_str(), nullptr);
    return static_cast<std::int64_t>(std::clamp(value, 0.0, static_cast<double>(max_tokens)));
}

bool has_error_member(const json::Value& value) {
    const json::Value& error = value["error"];
    return error.is_bool() ? error.is_true() : !error.is_null();
}

bool names_an_error(std::string_view name) {
    return name == "error" || name == "response.error" || name == "response.failed";
}

// Routers report a failure of the provider behind them inside a choice.
bool is_failed_choice(const json::Value& choice) {
    return has_error_member(choice) || choice["finish_reason"].string() == "error";
}

}  // namespace

bool is_error_reply(const json::Value& whole_reply) {
    return !whole_reply.is_object() || has_error_member(whole_reply) ||
           names_an_error(whole_reply["type"].string()) || whole_reply["object"].string() == "error" ||
           whole_reply["status"].string() == "failed" ||
           std::ranges::any_of(whole_reply["choices"].array(), is_failed_choice);
}

Usage usage_of(Dialect api, const json::Value& whole_reply) {
    StreamWatch watch(api);
    watch.count(whole_reply["usage"]);
    return watch.usage();
}

// Streams report running totals, and a later event may leave a count out, so the highest one holds.
void StreamWatch::count(const json::Value& usage) {
    const auto& keys = usage_keys[static_cast<std::size_t>(api_)];
    for (std::size_t i = 0; i < keys.size() && !keys[i].empty(); ++i) {
        const json::Value& number = usage[keys[i]];
        if (!number.is_number()) continue;
        counts_[i] = std::max(counts_[i], clamped_count(number));
        reported_ = true;
    }
}

void StreamWatch::follow(const json::Value& choice) {
    const auto index = static_cast<std::size_t>(choice["index"].integer().value_or(0)) % begun_.size();
    begun_.set(index);
    if (!choice["finish_reason"].string().empty()) finished_.set(index);
}

Usage StreamWatch::usage() const {
    return {.input = std::min(counts_[1] + counts_[2] + counts_[3], max_tokens),
            .output = counts_[0],
            .reported = reported_};
}

StreamWatch::Verdict StreamWatch::see(const Event& event) {
    const bool named_error = names_an_error(event.name);
    if (api_ == Dialect::chat && event.data == "[DONE]" && !named_error) return Verdict::last;

    // Responses events repeat the request's tools one level deeper than the request had them.
    const auto parsed = json::parse(event.data, json::max_depth + 1);
    if (!parsed || !parsed->is_object()) return Verdict::malformed;
    const json::Value& data = *parsed;

    const json::Value& inner = data[api_ == Dialect::messages ? "message" : "response"];
    count(data["usage"]);
    count(inner["usage"]);
    const std::string_view type = data["type"].is_string() ? data["type"].string() : event.name;
    if (named_error || is_error_reply(data) || (inner.is_object() && is_error_reply(inner))) {
        if (is_authentication_error(data)) return Verdict::bad_key;
        // There `error` is followed by `response.failed`, which is the one that Codex reads.
        return api_ == Dialect::responses && type == "error" ? Verdict::failing : Verdict::failed;
    }

    if (api_ == Dialect::chat) {
        for (const json::Value& choice : data["choices"].array()) follow(choice);
    }

    const bool last = api_ == Dialect::responses
                          ? type == "response.completed" || type == "response.incomplete"
                          : api_ == Dialect::messages && type == "message_stop";
    return last ? Verdict::last : Verdict::pass;
}

}  // namespace cordon::model
