#include "gatewayd/guard/sinks/replies.hpp"

#include <utility>

#include "common/protocol/mcp.hpp"
#include "common/sys/pace.hpp"

namespace cordon::gatewayd {

using json::Array;
using json::Object;
using json::Value;

namespace {

Array parts_without_meta(Value content) {
    if (!content.is_array()) return {};
    for (Value& part : *content.if_array()) {
        pace();
        drop_meta(part);
    }
    return std::move(*content.if_array());
}

// Takes the text parts out, and joins them as they are written, so that a long one is never decoded.
Value take_text(Array& parts) {
    std::string joined;
    Array others;
    for (Value& part : parts) {
        pace();
        const Value& text = part["text"];
        if (part["type"].string() != "text" || !(text.is_string() || text.folded().starts_with('"'))) {
            others.push_back(std::move(part));
            continue;
        }
        std::string quoted = text.is_string() ? json::dump(text) : part.take("text").take_folded();
        if (joined.empty()) {
            joined = std::move(quoted);
        } else {
            joined.pop_back();
            joined.append("\\n").append(quoted, 1);
        }
    }
    parts = std::move(others);
    return joined.empty() ? Value("") : Value(json::Folded{std::move(joined)});
}

std::string mcp_failure(std::string text) {
    const Value part = Object{{"type", "text"}, {"text", std::move(text)}};
    return json::dump(Object{{"content", Array{part}}, {"isError", true}});
}

std::string frame_failure(Value response, Reason why) {
    return json::dump(
        Object{{"allowed", false}, {"response", std::move(response)}, {"reason", info(why).word}});
}

std::string sentence_for(const Refusal& why) {
    // The other notes are single words for the operator.
    const bool is_sentence = why.note.ends_with('.');
    return explain(why.reason) + (is_sentence ? " " + why.note : "");
}

}  // namespace

void drop_meta(Value& part) {
    part.take("_meta");
    if (Value* resource = part.find("resource")) resource->take("_meta");
}

std::string result_reply(Shape shape, Value result) {
    Array parts = parts_without_meta(result.take("content"));
    Value structured = result.take("structuredContent");
    const bool is_error = result["isError"].is_true();
    Value reply;
    if (shape == Shape::frame) {
        reply.set("allowed", true);
        reply.set("response", take_text(parts));
        if (!structured.is_null()) reply.set("structured", std::move(structured));
        if (!parts.empty()) reply.set("content", std::move(parts));
        if (is_error) reply.set("is_error", true);
    } else {
        if (!structured.is_null()) reply.set("structuredContent", std::move(structured));
        reply.set("content", std::move(parts));
        if (is_error) reply.set("isError", true);
    }
    return json::dump(reply);
}

std::string error_reply(Shape shape, const Value& error) {
    std::string text =
        error["message"].is_string() ? std::string(error["message"].string()) : json::dump(error);
    if (error["message"].is_string() && !error["data"].is_null()) text += "\n" + json::dump(error["data"]);
    if (shape == Shape::frame) return frame_failure(std::move(text), Reason::upstream_error);
    const std::string code = error["code"].is_number() ? " " + json::dump(error["code"]) : "";
    return mcp_failure("The server answered with error" + code + ": " + text);
}

std::string refusal_reply(Shape shape, const Refusal& why) {
    if (shape == Shape::frame) return frame_failure(nullptr, why.reason);
    return mcp_failure(sentence_for(why));
}

std::string plain_reply(Shape shape, Value result) {
    if (shape == Shape::mcp) return json::dump(result);
    Value framed;
    framed.set("structuredContent", std::move(result));
    return result_reply(shape, std::move(framed));
}

std::string rpc_error(std::int64_t code, std::string_view message, const Value& data) {
    Value error = Object{{"code", code}, {"message", message}};
    if (!data.is_null()) error.set("data", data);
    return json::dump(Object{{"error", std::move(error)}});
}

std::string rpc_refusal(const Refusal& why) {
    return rpc_error(info(why.reason).failure ? mcp::internal_error : mcp::invalid_params, sentence_for(why));
}

}  // namespace cordon::gatewayd
