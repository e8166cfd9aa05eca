#include "gatewayd/guard/hidden/definitions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "gatewayd/guard/hidden/hider.hpp"

namespace cordon::gatewayd::hidden {
namespace {

using json::Array;
using json::Object;

std::string spelled(const std::vector<Pointer>& pointers) {
    std::vector<std::string> texts;
    texts.reserve(pointers.size());
    for (const Pointer& pointer : pointers)
        texts.push_back(pointer.empty() ? "the whole response" : fmt::format("/{}", fmt::join(pointer, "/")));
    return fmt::format("{}", fmt::join(texts, ", "));
}

std::string notice_for(const SinkPlan& sink) {
    std::string text;
    if (sink.hiding) {
        text += " The response has handles (hidden_ and 16 digits) in place of text that you do not see.";
        if (!sink.hiding->show.empty()) text += " You see: " + spelled(sink.hiding->show) + '.';
        if (!sink.hiding->hide.empty()) text += " A handle each: " + spelled(sink.hiding->hide) + '.';
        text += fmt::format(
            " \"{}\" is a handle for an object's other members. An error, or a response of "
            "another shape, is one handle.",
            rest_key);
    }
    if (!sink.takes.empty()) {
        text +=
            fmt::format(" You may put handles, alone or within text, in: {}. The tool gets the real text.",
                        fmt::join(sink.takes, ", "));
        if (!sink.hiding) text += " Its response is then a handle.";
    }
    return text;
}

json::Value& member_of(json::Value& object, std::string_view key) {
    if (object.find(key) == nullptr) object.set(key, Object{});
    return *object.find(key);
}

void describe_at(json::Value& schema, std::span<const std::string> pointer, const char* description) {
    if (pointer.empty()) {
        schema.set("description", description);
    } else if (pointer.front() == "*") {
        describe_at(member_of(schema, "items"), pointer.subspan(1), description);
    } else {
        describe_at(member_of(member_of(schema, "properties"), pointer.front()), pointer.subspan(1),
                    description);
    }
}

// Clients refuse a response that breaks its schema, and any response may be hidden whole. So this one
// describes, and requires nothing.
json::Value output_schema(const Hiding& hiding, const json::Value& original) {
    json::Value schema = Object{};
    for (const Pointer& pointer : hiding.show) describe_at(schema, pointer, "As the tool gave it.");
    for (const Pointer& pointer : hiding.hide) describe_at(schema, pointer, "A handle.");
    const bool is_wrapped = original["properties"].object().size() == 1 &&
                            original["properties"].find("result") != nullptr &&
                            schema["properties"].find("result") == nullptr;
    if (is_wrapped) schema = Object{{"properties", Object{{"result", schema}}}};
    describe_at(schema, Pointer{std::string(rest_key)}, "A handle for all else.");
    if (original["type"].string() == "object") schema.set("type", "object");
    return schema;
}

json::Value definition(const char* name, const std::string& description, Object properties, Array required) {
    return Object{{"name", name},
                  {"description", description},
                  {"inputSchema", Object{{"type", "object"},
                                         {"properties", std::move(properties)},
                                         {"required", std::move(required)}}},
                  {"annotations", Object{{"readOnlyHint", true}}}};
}

json::Value ask_definition(const Ask& ask) {
    const json::Value text = Object{{"type", "string"}};
    const json::Value texts = Object{{"type", "array"}, {"items", text}};
    Object properties{{"question", text}, {"handles", texts}};
    std::string description =
        "Has another model read the hidden text behind handles, and answer a question or write from it. The "
        "answer is a new handle, which you can give to a tool that takes handles or put in your result.";
    if (ask.bits > 0) {
        properties.push_back({"choices", texts});
        description += fmt::format(
            " With choices, you see the one that it picks. That costs 1 bit for two "
            "choices, 2 for four, and so on, of {} for the whole run.",
            ask.bits);
    }
    return definition("ask", description, std::move(properties), {"question", "handles"});
}

}  // namespace

json::Array with_handles(const Plan& plan, json::Array listing) {
    if (!plan.hides()) return listing;
    for (json::Value& tool : listing) {
        const auto alias_of = [](const Tool& each) -> std::string_view { return each.sink.alias; };
        const SinkPlan& sink = std::ranges::find(plan.tools, tool["name"].string(), alias_of)->sink;
        if (const std::string notice = notice_for(sink); !notice.empty())
            tool.set("description", std::string(tool["description"].string()) + "\n\nCordon:" + notice);
        if (tool.find("outputSchema") == nullptr) continue;
        if (sink.hiding)
            tool.set("outputSchema", output_schema(*sink.hiding, tool["outputSchema"]));
        else if (sink.may_get_handles())
            tool.take("outputSchema");
    }
    if (plan.ask) listing.push_back(ask_definition(*plan.ask));
    if (plan.reveal) {
        listing.push_back(definition(
            "reveal",
            "Shows you the text behind a handle. Use it last of all: afterwards other tools may be closed or "
            "need a person's approval. To pass text on, or to put it in your result, write its handle.",
            Object{{"handle", Object{{"type", "string"}}}}, {"handle"}));
    }
    return listing;
}

}  // namespace cordon::gatewayd::hidden
