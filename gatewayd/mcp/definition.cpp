#include "gatewayd/mcp/definition.hpp"

#include <algorithm>
#include <set>

#include "common/text/sha256.hpp"

namespace cordon::mcp {
namespace {

constexpr std::string_view mirror_key = "x-mcp-header";

bool is_token(std::string_view name) {
    return !name.empty() && std::ranges::all_of(name, [](char c) {
        return c > ' ' && c <= '~' && !std::string_view("\"(),/:;<=>?@[\\]{}").contains(c);
    });
}

// `property` is true where the schema was reached through `properties` alone.
bool check_mirrors(const json::Value& schema, bool property, bool root, std::set<std::string>& seen) {
    if (const json::Value* name = schema.find(mirror_key)) {
        const std::string_view type = schema["type"].string();
        if (!property || !is_token(name->string()) || !seen.insert(json::fold_case(name->string())).second ||
            (type != "string" && type != "integer" && type != "boolean")) {
            return false;
        }
    }
    for (const auto& [key, value] : schema.object()) {
        if (key == "default" || key == "const" || key == "enum" || key == "examples")
            continue;  // Data, not schemas.
        if (key != "properties" && !check_mirrors(value, false, false, seen)) return false;
    }
    return std::ranges::all_of(schema["properties"].object(),
                               [&](const json::Member& member) {
                                   return check_mirrors(member.value, property || root, false, seen);
                               }) &&
           std::ranges::all_of(schema.array(),
                               [&](const auto& item) { return check_mirrors(item, false, false, seen); });
}

}  // namespace

json::Value pinned_part(const json::Value& listed) {
    json::Value part;
    for (const char* key :
         {"name", "title", "description", "inputSchema", "outputSchema", "annotations", "arguments"}) {
        if (!listed[key].is_null()) part.set(key, listed[key]);
    }
    // Clients obey it: it can demand a person's approval for every call.
    if (!listed["_meta"].object().empty()) part.set("_meta", listed["_meta"]);
    return part;
}

std::string digest_of(const json::Value& pinned) {
    return Sha256().add(json::dump(json::sorted(pinned))).hex();
}

std::string as_text(const json::Value& pinned) {
    std::string text;
    for (const auto& [key, value] : pinned.object())
        text += key + ": " + (value.is_string() ? std::string(value.string()) : json::dump(value)) + '\n';
    return text;
}

bool has_valid_mirrors(const json::Value& schema) {
    std::set<std::string> seen;
    return check_mirrors(schema, false, true, seen);
}

json::Value mirrored_part(const json::Value& schema) {
    if (schema[mirror_key].is_string()) return json::Object{{std::string(mirror_key), schema[mirror_key]}};
    json::Object properties;
    for (const auto& [key, property] : schema["properties"].object()) {
        json::Value part = mirrored_part(property);
        if (part.is_object()) properties.push_back({key, std::move(part)});
    }
    if (properties.empty()) return {};
    return json::Object{{"properties", std::move(properties)}};
}

void mirror_arguments(const json::Value& schema, const json::Value& arguments,
                      std::vector<std::string>& headers) {
    for (const auto& [key, property] : schema["properties"].object()) {
        const json::Value& value = arguments[key];
        if (value.is_object()) mirror_arguments(property, value, headers);
        if (!property[mirror_key].is_string() || value.is_null() || value.is_object() || value.is_array())
            continue;
        headers.push_back(header_line("Mcp-Param-" + std::string(property[mirror_key].string()),
                                      value.is_string() ? std::string(value.string()) : json::dump(value)));
    }
}

std::string header_line(std::string_view name, std::string_view value) {
    std::string line(name);
    const bool plain = std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; }) &&
                       !value.starts_with(' ') && !value.ends_with(' ') && !value.starts_with("=?base64?");
    if (plain) return line.append(": ").append(value);
    std::string encoded(sodium_base64_encoded_len(value.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
    sodium_bin2base64(encoded.data(), encoded.size(), reinterpret_cast<const unsigned char*>(value.data()),
                      value.size(), sodium_base64_VARIANT_ORIGINAL);
    encoded.pop_back();
    return line.append(": =?base64?").append(encoded).append("?=");
}

}  // namespace cordon::mcp
