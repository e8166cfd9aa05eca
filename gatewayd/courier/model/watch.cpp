#include "gatewayd/courier/model/watch.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <string>

#include "common/protocol/model_routes.hpp"
#include "gatewayd/courier/model/messages.hpp"

namespace cordon::courier {
namespace {

// Read as a double, so that 12.0 and 1e400 count too.
std::uint32_t clamped_count(const json::Value& number) {
    const double value = std::strtod(std::string(number.digits()).c_str(), nullptr);
    return static_cast<std::uint32_t>(std::clamp(value, 0.0, static_cast<double>(max_tokens)));
}

// Compatible providers borrow each other's errors, so every form counts in every dialect.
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

bool names_a_bad_key(const json::Value& error) {
    for (const char* member : {"type", "code", "status"}) {
        const std::string word = json::fold_case(error[member].string().substr(0, 32));
        if (model::is_listed("authentication_error invalid_api_key auth_error unauthenticated", word))
            return true;
    }
    // Some give it status 400, and only words.
    constexpr std::array<std::string_view, 3> openings{"incorrect api key", "invalid api key",
                                                       "api key not valid"};
    const json::Value& message = error.is_string() ? error : error["message"];
    const std::string text = json::fold_case(message.string().substr(0, 32));
    return std::ranges::any_of(openings,
                               [&text](std::string_view opening) { return text.starts_with(opening); });
}

// A table leaves a name empty where its dialect has no such member.
const json::Value& member(const json::Value& object, std::string_view name) {
    static const json::Value none;
    return name.empty() ? none : object[name];
}

}  // namespace

json::Value upper_levels(std::string_view text, int levels) {
    // Responses events repeat the request's tools one level deeper than the request had them.
    return json::parse(text, {.depth = json::max_depth + 1, .levels = levels}).value_or(json::Value());
}

bool is_error_reply(const json::Value& whole_reply) {
    return !whole_reply.is_object() || has_error_member(whole_reply) ||
           names_an_error(whole_reply["type"].string()) || whole_reply["object"].string() == "error" ||
           whole_reply["status"].string() == "failed" ||
           std::ranges::any_of(whole_reply["choices"].array(), is_failed_choice);
}

bool is_authentication_error(const json::Value& body) {
    // Gemini puts its error in a list.
    const json::Value& whole = body.array().empty() ? body : body.array().front();
    return names_a_bad_key(whole) || names_a_bad_key(whole["error"]) ||
           names_a_bad_key(whole["response"]["error"]);
}

json::Value authentication_error(Dialect dialect) {
    return api_error(dialect, 401, "invalid_api_key",
                     "invalid API key: the provider refused the key in the model's `key_file` or `key_env`");
}

void StreamWatch::count(const json::Value& reply) {
    take_counts(reply[rules_.usage], rules_.input_counts, input_);
    take_counts(reply[rules_.usage], rules_.output_counts, output_);
}

// Streams report running totals, and a later event may leave a count out, so the highest one holds.
void StreamWatch::take_counts(const json::Value& usage, std::string_view names, Counts& counts) {
    for (std::uint32_t& highest : counts) {
        const json::Value& number = member(usage, model::take_word(names));
        if (!number.is_number()) continue;
        highest = std::max(highest, clamped_count(number));
        reported_ = true;
    }
}

void StreamWatch::follow(const json::Value& choice) {
    const auto index = static_cast<std::size_t>(choice["index"].integer().value_or(0)) % begun_.size();
    begun_.set(index);
    if (!choice[rules_.finish_reason].string().empty()) finished_.set(index);
}

Usage StreamWatch::usage() const {
    const auto total = [](const Counts& counts) {
        return std::min(std::accumulate(counts.begin(), counts.end(), std::uint32_t{0}), max_tokens);
    };
    return {.input = total(input_), .output = total(output_), .reported = reported_};
}

StreamWatch::Seen StreamWatch::see(const model::Event& event, const json::Value& data) {
    const bool named_error = names_an_error(event.name);
    if (!rules_.last_data.empty() && event.data == rules_.last_data && !named_error) return Seen::last;
    if (!data.is_object()) return Seen::malformed;

    const json::Value& inner = member(data, rules_.inner);
    count(data);
    count(inner);
    const std::string_view type = data["type"].is_string() ? data["type"].string() : event.name;
    if (named_error || is_error_reply(data) || (inner.is_object() && is_error_reply(inner))) {
        if (is_authentication_error(data)) return Seen::bad_key;
        return model::is_listed(rules_.early_error, type) ? Seen::failing : Seen::failed;
    }
    if (model::is_listed(rules_.last_types, type)) return Seen::last;

    const json::Value& choices = member(data, rules_.choices);
    for (const json::Value& choice : choices.array()) follow(choice);
    blocked_ = blocked_ || member(member(data, rules_.blocked[0]), rules_.blocked[1]).is_string();
    const bool is_alone =
        !rules_.choices.empty() && choices.array().empty() && data[rules_.usage].is_object();
    return is_alone ? Seen::usage_alone : Seen::pass;
}

}  // namespace cordon::courier
