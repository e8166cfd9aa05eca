#include "gatewayd/guard/sinks/forms.hpp"

#include <algorithm>
#include <utility>

#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd {
namespace {

using json::Object;
using json::Value;

constexpr std::size_t max_open = 32;
constexpr std::size_t max_form_size = 256 << 10;

// Nothing unless it is an action, with perhaps some of the form's own fields.
std::optional<Value> read_answer(const Value& given, const std::set<std::string>& fields) {
    const std::string_view action = given["action"].string();
    if (action == "decline" || action == "cancel") return Object{{"action", action}};
    const Value& content = given["content"];
    const auto is_asked = [&fields](const json::Member& field) { return fields.contains(field.key); };
    if (action != "accept" || (!content.is_object() && !content.is_null()) ||
        !std::ranges::all_of(content.object(), is_asked))
        return std::nullopt;
    return Object{{"action", action}, {"content", content.object()}};
}

}  // namespace

std::optional<Value> read_questions(const Value& requests, Form& form) {
    const std::string text = json::dump(requests);
    if (text.size() + json::dump(form.state).size() > max_form_size) return std::nullopt;
    const Value asked = json::parse(text).value_or(Value(false));
    if (!asked.is_object() && !asked.is_null()) return std::nullopt;
    Object shown;
    for (const auto& [key, request] : asked.object()) {
        const Value& params = request["params"];
        const Value& schema = params["requestedSchema"];
        const bool is_form = params["mode"].is_null() || params["mode"].string() == "form";
        if (request["method"].string() != "elicitation/create" || !is_form || !schema.is_object())
            return std::nullopt;
        std::set<std::string>& fields = form.fields[key];
        for (const json::Member& field : schema["properties"].object()) fields.insert(field.key);
        const Value plain = Object{{"message", params["message"].string()}, {"requestedSchema", schema}};
        shown.push_back({key, Object{{"method", "elicitation/create"}, {"params", plain}}});
    }
    return shown;
}

std::optional<std::string> with_answers(const Form& form, std::string_view arguments, const Value& answers) {
    auto judged = json::parse(arguments, {.levels = 1, .values = max_values});
    if (!judged || judged->find(answers_key) != nullptr) return std::nullopt;
    Value sent = Object{};
    Value filled;
    for (const auto& [key, fields] : form.fields) {
        // A stateless server asks again for what is missing.
        if (answers.find(key) == nullptr && form.waiting_call == 0) continue;
        auto answer = read_answer(answers[key], fields);
        if (!answer) return std::nullopt;
        for (const auto& [name, value] : (*answer)["content"].object()) {
            // A rule would see only one of two values under one name.
            for (const Value* earlier : {filled.find(name), judged->find(name)}) {
                if (earlier != nullptr && json::dump(*earlier) != json::dump(value)) return std::nullopt;
            }
            if (name == answers_key) return std::nullopt;
            filled.set(name, value);
        }
        sent.set(key, std::move(*answer));
    }
    for (const auto& [name, value] : filled.object()) judged->set(name, value);
    judged->set(answers_key, std::move(sent));
    return json::dump(*judged);
}

std::string Forms::keep(Form form) {
    if (open_.size() == max_open) {
        const Form& oldest = open_.front().second;
        oldest.client->cancel(oldest.waiting_call);
        open_.erase(open_.begin());
    }
    return open_.emplace_back("form-" + std::to_string(++last_), std::move(form)).first;
}

const Form* Forms::find(std::string_view word) const {
    const auto found = std::ranges::find(open_, word, &decltype(open_)::value_type::first);
    return found != open_.end() ? &found->second : nullptr;
}

std::optional<Form> Forms::take(std::string_view word) {
    const auto found = std::ranges::find(open_, word, &decltype(open_)::value_type::first);
    if (found == open_.end()) return std::nullopt;
    Form form = std::move(found->second);
    open_.erase(found);
    return form;
}

}  // namespace cordon::gatewayd
