#include "gatewayd/guard/hidden/prompt.hpp"

#include <algorithm>

#include "common/json/json.hpp"
#include "common/protocol/model_routes.hpp"
#include "gatewayd/guard/sink.hpp"

namespace cordon::gatewayd::hidden {
namespace {

using json::Array;
using json::Object;

constexpr int most_tokens = 8192;  // The Messages API needs a figure.

const json::Value& first_of(const json::Value& list) {
    static const json::Value none;
    return list.array().empty() ? none : list.array().front();
}

std::string text_of(const json::Value& parts) {
    std::string text(parts.string());
    for (const json::Value& part : parts.array()) {
        if (!part["thought"].is_true()) text += part["text"].string();
    }
    return text;
}

}  // namespace

Prompt prompt_for(Api api, const std::string& model, const std::string& text) {
    const ApiInfo& about = info(api);
    const ModelRoute& route = *std::ranges::find_if(model_routes, [&](const ModelRoute& each) {
        return each.dialect == about.dialect && each.paths == about.paths &&
               each.purpose == Purpose::completion;
    });
    std::string head = std::string(route.base).append(route.path).append("\n");
    json::Value body = Object{};
    if (const std::size_t at = head.find(model_mark); at != head.npos) {
        head.replace(at, model_mark.size(), model);
    } else {
        body.set("model", model);
    }
    const Array messages{Object{{"role", "user"}, {"content", text}}};
    switch (about.dialect) {
        case Dialect::chat: body.set("messages", messages); break;
        case Dialect::responses: body.set("input", messages); break;
        case Dialect::gemini:
            body.set("contents", Array{Object{{"role", "user"}, {"parts", Array{Object{{"text", text}}}}}});
            break;
        case Dialect::messages:
            body.set("messages", messages);
            body.set("max_tokens", most_tokens);
            if (about.paths == Paths::vertex)
                body.set("anthropic_version", "vertex-2023-10-16");
            else
                head += "anthropic-version:2023-06-01\n";
    }
    return {head, json::dump(body)};
}

std::optional<Answer> answer_in(Api api, std::string_view reply) {
    const json::Value whole = json::parse(reply, {.values = max_values}).value_or(json::Value());
    if (!whole.is_object() || !whole["error"].is_null()) return std::nullopt;
    std::string text;
    bool finished = false;
    switch (info(api).dialect) {
        case Dialect::chat:
            text = text_of(first_of(whole["choices"])["message"]["content"]);
            finished = first_of(whole["choices"])["finish_reason"].string() == "stop";
            break;
        case Dialect::responses:
            for (const json::Value& item : whole["output"].array()) {
                if (item["type"].string() == "message") text += text_of(item["content"]);
            }
            finished = whole["status"].string() == "completed";
            break;
        case Dialect::messages:
            text = text_of(whole["content"]);
            finished = whole["stop_reason"].string() == "end_turn";
            break;
        case Dialect::gemini:
            text = text_of(first_of(whole["candidates"])["content"]["parts"]);
            finished = first_of(whole["candidates"])["finishReason"].string() == "STOP";
    }
    return Answer{text, finished};
}

}  // namespace cordon::gatewayd::hidden
