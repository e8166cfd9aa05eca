// The errors that Cordon words itself: its own, and a provider's refusal of the key.
#include <algorithm>
#include <string>

#include "gatewayd/model/reply.hpp"

namespace cordon::model {
namespace {

bool names_a_bad_key(const json::Value& error) {
    constexpr std::array<std::string_view, 4> words{"authentication_error", "invalid_api_key", "auth_error",
                                                    "unauthenticated"};
    for (const char* member : {"type", "code", "status"}) {
        const std::string word = json::fold_case(error[member].string().substr(0, 32));
        if (std::ranges::count(words, word) != 0) return true;
    }
    // Some give it status 400, and only words.
    constexpr std::array<std::string_view, 3> openings{"incorrect api key", "invalid api key",
                                                       "api key not valid"};
    const json::Value& message = error.is_string() ? error : error["message"];
    const std::string text = json::fold_case(message.string().substr(0, 32));
    return std::ranges::any_of(openings,
                               [&text](std::string_view opening) { return text.starts_with(opening); });
}

json::Value parsed_error(Dialect api, std::string_view code, std::string_view message) {
    return api_error(api, 500, code, message);
}

}  // namespace

bool is_authentication_error(const json::Value& body) {
    // Gemini puts its error in a list.
    const json::Value& whole = body.array().empty() ? body : body.array().front();
    return names_a_bad_key(whole) || names_a_bad_key(whole["error"]) ||
           names_a_bad_key(whole["response"]["error"]);
}

json::Value authentication_error(Dialect api) {
    json::Value body =
        parsed_error(api, "invalid_api_key",
                     "invalid API key: the provider refused the key in the model's `key_file` or `key_env`");
    if (json::Value* const error = body.find("error")) error->set("type", "authentication_error");
    return body;
}

json::Value error_body(Dialect api, std::string_view message) {
    return parsed_error(api, "server_error", message);
}

Event error_event(Dialect api, json::Value body) {
    if (api != Dialect::responses) {
        return {.name = api == Dialect::messages ? "error" : "", .data = json::dump(body)};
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
