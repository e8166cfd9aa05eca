#include "gatewayd/guard/sinks/replies.hpp"

#include <utility>

namespace cordon::gatewayd {

using json::Array;
using json::Object;
using json::Value;

std::string result_reply(Shape shape, Value result) {
    Value content = result.take("content");
    Value structured = result.take("structuredContent");
    Array parts;
    std::optional<std::string> text;
    if (!content.is_array()) content = Array{};
    for (Value& part : *content.if_array()) {
        part.take("_meta");
        if (Value* resource = part.find("resource")) resource->take("_meta");
        const bool is_text =
            std::as_const(part)["type"].string() == "text" && std::as_const(part)["text"].is_string();
        if (shape == Shape::mcp || !is_text) {
            parts.push_back(std::move(part));
        } else if (text) {
            text->append("\n").append(part.find("text")->string());
        } else {
            text = std::move(*part.find("text")->if_string());
        }
    }

    const bool frame = shape == Shape::frame;
    Value reply;
    if (frame) {
        reply.set("allowed", true);
        reply.set("response", std::move(text).value_or(""));
    }
    if (!structured.is_null()) reply.set(frame ? "structured" : "structuredContent", std::move(structured));
    if (!frame || !parts.empty()) reply.set("content", std::move(parts));
    if (result.take("isError").is_true()) reply.set(frame ? "is_error" : "isError", true);
    return json::dump(reply);
}

std::string refusal_reply(Shape shape, const Refusal& why) {
    if (shape == Shape::frame) {
        return json::dump(
            Object{{"allowed", false}, {"response", nullptr}, {"reason", info(why.reason).word}});
    }
    // The other notes are single words for the operator.
    const bool is_sentence = why.note.ends_with('.');
    const Value part =
        Object{{"type", "text"}, {"text", explain(why.reason) + (is_sentence ? " " + why.note : "")}};
    return json::dump(Object{{"content", Array{part}}, {"isError", true}});
}

}  // namespace cordon::gatewayd
