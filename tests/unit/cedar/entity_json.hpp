// Reads Cedar's own JSON forms of values and entities, in which the test cases are written. Each function
// gives nothing for malformed input. The guard has no entity store, so it needs none of this.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "common/json/json.hpp"
#include "gatewayd/guard/cedar/entities.hpp"
#include "gatewayd/guard/cedar/functions.hpp"

namespace cordon::cedar {

// `__entity` and `__extn` make typed values.
inline std::optional<Value> from_trusted(const json::Value& value);

inline std::optional<EntityId> read_entity_id(const json::Value& value) {
    const json::Value& id = value["__entity"].is_object() ? value["__entity"] : value;
    if (!id["type"].is_string() || !id["id"].is_string()) return std::nullopt;
    return EntityId{std::string(id["type"].string()), std::string(id["id"].string())};
}

inline std::optional<Value> read_extension(const json::Value& call) {
    const Function* function = find_function(call["fn"].string());
    if (function == nullptr || function->style != Style::constructor || !call["arg"].is_string())
        return std::nullopt;
    return function->call(from_untrusted(call["arg"]), nullptr);
}

inline std::optional<Value> read_record(const json::Value& object) {
    if (!object.is_object() && !object.is_null()) return std::nullopt;
    Record members;
    for (const auto& [key, member] : object.object()) {
        auto converted = from_trusted(member);
        if (!converted) return std::nullopt;
        members.emplace_back(key, *std::move(converted));
    }
    return make_record(std::move(members));
}

inline std::optional<Value> from_trusted(const json::Value& value) {
    if (value.is_string() || value.is_bool() || value.integer()) return from_untrusted(value);
    if (value.is_array()) {
        Set elements;
        for (const json::Value& element : value.array()) {
            auto converted = from_trusted(element);
            if (!converted) return std::nullopt;
            elements.push_back(*std::move(converted));
        }
        return Value(std::move(elements));
    }
    if (!value.is_object()) return std::nullopt;
    if (value.object().size() == 1 && value["__extn"].is_object()) return read_extension(value["__extn"]);
    if (value.object().size() == 1 && value["__entity"].is_object()) {
        auto id = read_entity_id(value);
        return id ? std::optional(Value(*std::move(id))) : std::nullopt;
    }
    return read_record(value);
}

inline std::optional<Entities> load_entities(const json::Value& list) {
    if (!list.is_array()) return std::nullopt;
    Entities entities;
    for (const json::Value& item : list.array()) {
        const auto id = read_entity_id(item["uid"]);
        const auto attributes = read_record(item["attrs"]);
        const auto tags = read_record(item["tags"]);
        if (!id || !attributes || !tags || !item["parents"].is_array()) return std::nullopt;
        Entity entity{*attributes, *tags, {}};
        for (const json::Value& parent : item["parents"].array()) {
            const auto parent_id = read_entity_id(parent);
            if (!parent_id) return std::nullopt;
            entity.parents.push_back(*parent_id);
        }
        if (!entities.add(*id, std::move(entity))) return std::nullopt;
    }
    return entities;
}

}  // namespace cordon::cedar
