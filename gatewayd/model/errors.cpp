// Errors in our own words. A provider's text only selects a row here; none of it is copied.
#include <algorithm>
#include <string>

#include "gatewayd/model/reply.hpp"

namespace cordon::model {
namespace {

struct ErrorKind {
    std::string_view text;
    std::string_view type;  // Anthropic's word, on which its clients decide whether to retry.
    std::string_view code;  // OpenAI's.
    std::array<std::string_view, 8> signs;
};

// The first match wins: providers file the early rows under the types of later ones.
// Agents search the text for phrases, so rewording a row can stop them compacting or retrying.
constexpr std::array<ErrorKind, 8> error_kinds{{
    {"prompt is too long: the input exceeds the context window (context_length_exceeded)",
     "invalid_request_error",
     "context_length_exceeded",
     {"context_length_exceeded", "prompt is too long", "maximum context length", "exceeds the context window",
      "exceed context limit", "exceed_context_size_error", "maximum model length"}},
    {"the provider account's credit balance is too low or its quota is spent (insufficient_quota)",
     "billing_error",
     "insufficient_quota",
     {"insufficient_quota", "billing_error", "credit balance is too low"}},
    {"the provider's rate limit was reached (rate_limit_exceeded)",
     "rate_limit_error",
     "rate_limit_exceeded",
     {"rate_limit", "rate limit", "too many requests"}},
    {"the provider is overloaded (overloaded_error)",
     "overloaded_error",
     "server_is_overloaded",
     {"overloaded", "slow_down"}},
    {"invalid API key: the provider refused the key in the model's `key_file` or `key_env`",
     "authentication_error",
     "invalid_api_key",
     {"invalid_api_key", "authentication_error", "invalid api key", "incorrect api key", "unauthorized"}},
    {"the provider does not let this key use that model or feature",
     "permission_error",
     "permission_denied",
     {"permission_error", "permission_denied"}},
    {"the provider does not know that model or path (model_not_found)",
     "not_found_error",
     "model_not_found",
     {"model_not_found", "not_found_error", "notfounderror"}},
    {"request too large for the provider", "request_too_large", "request_too_large", {"request_too_large"}},
}};

// The places where providers and local servers name an error, in lower case.
std::string error_signs(const json::Value& body) {
    constexpr std::size_t enough = 512;
    std::string signs;
    for (const json::Value* error : {&body["error"], &body["response"]["error"], &body}) {
        for (const json::Value* part : {error, &(*error)["code"], &(*error)["type"], &(*error)["message"]}) {
            signs.append(json::fold_case(part->string().substr(0, enough))).push_back('\n');
        }
    }
    return signs;
}

}  // namespace

std::string_view known_error(const json::Value& error_body) {
    const std::string signs = error_signs(error_body);
    const auto shown = [&](std::string_view sign) { return !sign.empty() && signs.contains(sign); };
    for (const ErrorKind& kind : error_kinds) {
        if (std::ranges::any_of(kind.signs, shown)) return kind.text;
    }
    return {};
}

json::Value error_body(Api api, std::string_view reason) {
    const auto* const kind = std::ranges::find(error_kinds, reason, &ErrorKind::text);
    const bool known = kind != error_kinds.end();
    json::Value body =
        json::parse(api_error(api, 500, known ? kind->code : "server_error", reason)).value_or(json::Value());
    if (json::Value* const error = body.find("error"); known && error != nullptr)
        error->set("type", kind->type);
    return body;
}

Event error_event(Api api, std::string_view reason) {
    json::Value body = error_body(api, reason);
    if (api != Api::openai_responses) {
        return {.name = api == Api::anthropic_messages ? "error" : "", .data = json::dump(body)};
    }
    // Codex reads the failed response; OpenAI's SDKs raise only for the `error` beside it.
    json::Value response = body;
    response.set("object", "response");
    response.set("status", "failed");
    response.set("output", json::Array{});
    body.set("type", "response.failed");
    body.set("response", std::move(response));
    return {.name = "response.failed", .data = json::dump(body)};
}

}  // namespace cordon::model
