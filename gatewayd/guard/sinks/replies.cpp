#include "gatewayd/guard/sinks/replies.hpp"

#include "gatewayd/guard/guard.hpp"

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

std::string denial_reply(Shape shape, std::string_view reason) {
    if (shape == Shape::frame)
        return json::dump(Object{{"allowed", false}, {"response", nullptr}, {"reason", reason}});
    const Value part = Object{{"type", "text"}, {"text", explain_denial(reason)}};
    return json::dump(Object{{"content", Array{part}}, {"isError", true}});
}

std::string explain_denial(std::string_view reason) {
    constexpr std::pair<Reason, std::string_view> meanings[] = {
        {reason::sink_ceiling, "This run holds data that may not be sent there."},
        {reason::response_ceiling, "The call was made, but its response may not be shown to this agent."},
        {reason::policy, "The operator's policy does not allow it."},
        {reason::revoked, "The operator has withdrawn it."},
        {reason::tool_closed, "The tool's definition is not the approved one."},
        {reason::unknown_model, "The model is not in the operator's allow list for this API."},
        {reason::token_budget, "This run has used its tokens."},
        {reason::audit_failed, "The audit could not be written."},
        {reason::response_too_large, "The response is larger than the limit."},
        {reason::upstream_error, "The server failed."},
        {reason::upstream_timeout, "The server did not answer in time."},
    };
    std::string sentence = "Cordon denied this call: " + std::string(reason) + '.';
    for (const auto& [word, meaning] : meanings) {
        if (word == reason) sentence.append(" ").append(meaning);
    }
    return sentence;
}

}  // namespace cordon::gatewayd
