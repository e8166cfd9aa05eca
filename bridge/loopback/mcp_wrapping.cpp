#include "bridge/loopback/mcp_wrapping.hpp"

#include <utility>

#include "common/json/json.hpp"

namespace cordon::bridge {
namespace {

using json::Object;
using json::Value;

// References from the schema's root must follow it to its new place. One with an `$id` is its own root.
void move_references(Value& schema) {
    if (json::Array* const items = schema.if_array()) {
        for (Value& item : *items) move_references(item);
    }
    if (!schema.is_object() || schema["$id"].is_string()) return;
    for (auto& [key, value] : *schema.if_object()) {
        if (key == "$ref" || key == "$dynamicRef") {
            if (value.string() == "#" || value.string().starts_with("#/"))
                value.if_string()->insert(1, "/properties/result");
        } else if (value.is_object() &&
                   (key == "properties" || key == "patternProperties" || key == "$defs" ||
                    key == "definitions" || key == "dependentSchemas")) {
            for (json::Member& named : *value.if_object()) move_references(named.value);
        } else if (key != "const" && key != "enum" && key != "default" && key != "examples") {
            move_references(value);
        }
    }
}

Value wrapped_schema(Value schema) {
    Value outer = Object{{"type", "object"}, {"required", json::Array{"result"}}};
    if (schema["$schema"].is_string()) outer.set("$schema", schema["$schema"]);
    move_references(schema);
    outer.set("properties", Object{{"result", std::move(schema)}});
    return outer;
}

}  // namespace

std::string Wrapping::listing(std::string_view tools) {
    auto list = json::parse(tools, {.depth = 2 * json::max_depth, .levels = 2});
    if (!list || !list->is_array()) return std::string(tools);
    for (Value& tool : *list->if_array()) {
        auto schema = json::parse(tool["outputSchema"].folded(), 2 * json::max_depth);
        if (!schema || (*schema)["type"].string() == "object") continue;
        tool.set("outputSchema", wrapped_schema(std::move(*schema)));
        wrapped_.emplace(tool["name"].string());
    }
    return json::dump(*list);
}

std::optional<std::string> Wrapping::result(std::string_view tool, std::string_view result) const {
    // The guard puts this member first, so that most results need not be parsed here.
    constexpr std::string_view opening = R"({"structuredContent":)";
    if (!result.starts_with(opening)) return std::nullopt;
    if (result.substr(opening.size()).starts_with('{') && !wrapped_.contains(tool)) return std::nullopt;
    auto parsed = json::parse(result, {.depth = 2 * json::max_depth, .levels = 1});
    if (!parsed) return std::nullopt;
    parsed->set("structuredContent", Object{{"result", parsed->take("structuredContent")}});
    return json::dump(*parsed);
}

}  // namespace cordon::bridge
