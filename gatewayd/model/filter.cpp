// Walks a request along the shapes of its API.
#include "gatewayd/model/filter.hpp"

#include <algorithm>
#include <bit>

#include "common/sys/pace.hpp"
#include "gatewayd/model/media.hpp"
#include "gatewayd/model/shapes.hpp"

namespace cordon::model {
namespace {

// In the order of the feature bits.
constexpr std::array<std::string_view, 7> missing_feature_texts{
    "hosted web search needs \"web_search\" in the model's `features`",
    "an MCP server that the provider calls needs \"remote_mcp\" in the model's `features`",
    "code execution at the provider needs \"code_execution\" in the model's `features`",
    "a URL that the provider would fetch needs \"remote_urls\" in the model's `features`",
    "state stored at the provider needs \"store\" in the model's `features`",
    "the request uses a hosted feature that no entry of `features` allows",
    "a data source that the provider would call needs \"data_sources\" in the model's `fields`",
};
constexpr std::string_view bad_media_text =
    "media must be a base64 data: URL of a common type, or an http(s) URL with \"remote_urls\" in the "
    "model's `features`";
constexpr std::string_view bad_structure_text = "a member of the request has the wrong JSON type";
constexpr std::string_view key_case_text = "a key differs only in case from one that the API defines";

std::string_view unlisted_text(Place place) {
    switch (place) {
        case Place::tool:
        case Place::tool_change:
        case Place::tool_choice: return "a tool type is not on the allow list, and no key allows it";
        case Place::message: return "an input item's type is not on the allow list, and no key allows it";
        case Place::part: return "a content part's type is not on the allow list, and no key allows it";
        default: return "an object's type is not on the allow list, and no key allows it";
    }
}

bool is_scalar(const json::Value& value) {
    return !value.is_object() && !value.is_array();
}

bool holds_only_scalars(const json::Value& value) {
    return is_scalar(value) || (value.is_array() && std::ranges::all_of(value.array(), is_scalar));
}

bool holds_only_objects(const json::Value& value) {
    return value.is_object() ||
           (value.is_array() && std::ranges::all_of(value.array(), &json::Value::is_object));
}

bool is_restrictive(const json::Value& value, const Field& field) {
    return is_listed(field.restrictive, value.is_true() ? "true" : value.string());
}

// The word by which a value's shape is found; empty if it can have none.
std::string_view type_word(const json::Value& value, Place place) {
    if (value.is_string()) return value.string();
    if (place == Place::plugin) {
        const json::Value& enabled = value["enabled"];
        return enabled.is_bool() && !enabled.is_true() ? "off" : value["id"].string();
    }
    const json::Value& type = value["type"];
    if (type.is_null()) return "-";
    return type.string() == "-" ? "" : type.string();
}

const Field* extension_of(Place place, std::string_view key) {
    for (const Extension& extension : extensions()) {
        if (extension.within == place && is_listed(extension.field.keys, key)) return &extension.field;
    }
    return nullptr;
}

// SDKs spell "not used" in these ways.
bool asks_nothing(const json::Value& value) {
    return value.is_null() || (value.is_bool() && !value.is_true()) ||
           (value.is_array() && value.array().empty());
}

const Field* field_of(const Shape& shape, std::string_view key) {
    const auto* const found =
        std::ranges::find_if(shape.fields, [key](const Field& field) { return is_listed(field.keys, key); });
    return found != shape.fields.end() ? found : nullptr;
}

bool defines_key(const Shape& shape, std::string_view key) {
    return key == "type" || is_listed(shape.plain, key) || is_listed(shape.opaque, key) ||
           field_of(shape, key) != nullptr;
}

// Unlike std::erase_if, lets `keep` edit what it keeps.
template <class List, class Keep>
void keep_entries(List& list, Keep keep) {
    auto end = list.begin();
    for (auto& entry : list) {
        pace();
        if (!keep(entry)) continue;
        if (&*end != &entry) *end = std::move(entry);
        ++end;
    }
    list.erase(end, list.end());
}

class RequestWalk {
public:
    RequestWalk(std::span<const Shape> shapes, Features granted, const std::vector<std::string>& extra_fields)
        : shapes_(shapes), granted_(granted), extra_fields_(extra_fields) {}

    Filtered run(json::Value& body) {
        if (!body.is_object()) refuse(bad_structure_text);
        keep_value(body, Place::request, false);
        return result_;
    }

private:
    // Every step answers whether its subject stays. The first refusal is the one reported.
    bool refuse(std::string_view what) {
        if (!result_.refused) result_ = {.refused = true, .what = what};
        return false;
    }

    bool remove() {
        if (!result_.refused) ++result_.removed;
        return false;
    }

    bool permits(Features needs, Otherwise otherwise) {
        const Features missing = needs & ~granted_;
        if (missing == 0) return true;
        if (otherwise == Otherwise::remove) return remove();
        return refuse(missing_feature_texts[std::countr_zero(missing)]);
    }

    bool keep_media(std::string_view text, Place place) {
        if (is_inline_url(text) || (place == Place::bytes && is_base64(text))) return true;
        return is_web_url(text) ? permits(feature::remote_urls, Otherwise::refuse) : refuse(bad_media_text);
    }

    [[nodiscard]] const Shape* shape_of(const json::Value& value, Place place) const {
        const std::string_view word = type_word(value, place);
        for (const std::span<const Shape> shapes : {shapes_, extension_shapes()}) {
            for (const Shape& shape : shapes) {
                if (shape.place == place && is_listed(value.is_string() ? shape.strings : shape.types, word))
                    return &shape;
            }
        }
        return nullptr;
    }

    // `keep` judges each member's value, with `path_` leading to it.
    template <class Keep>
    void keep_members(json::Object& members, Keep keep) {
        const std::size_t own_length = path_.size();
        keep_entries(members, [&](json::Member& member) {
            path_.append(own_length == 0 ? "" : ".").append(member.key);
            const bool stays = keep(member);
            path_.resize(own_length);
            return stays;
        });
    }

    [[nodiscard]] bool operator_names_this() const { return std::ranges::count(extra_fields_, path_) != 0; }

    [[nodiscard]] bool operator_names_more_within() const {
        return std::ranges::any_of(
            extra_fields_, [this](const std::string& named) { return named.starts_with(path_ + '.'); });
    }

    bool keep_value(json::Value& value, Place place, bool in_list) {
        if (result_.refused) return false;
        const bool is_media = place == Place::url || place == Place::bytes;
        if (is_media && value.is_string()) return keep_media(value.string(), place);
        if (!value.is_string() && !value.is_object()) return refuse(bad_structure_text);

        const Shape* const shape = shape_of(value, place);
        if (shape == nullptr) return refuse(unlisted_text(place));
        if (!permits(shape->needs, in_list ? shape->otherwise : Otherwise::refuse)) return false;
        if (json::Object* const members = value.if_object()) {
            keep_members(*members, [&](json::Member& member) { return keep_member(member, *shape); });
        }
        return true;
    }

    bool keep_member(json::Member& member, const Shape& shape) {
        auto& [key, value] = member;
        if (result_.refused) return false;
        if (key == "type" && shape.place != Place::request) return true;  // It chose the shape.
        if (is_listed(shape.plain, key)) return holds_only_scalars(value) || refuse(bad_structure_text);
        if (is_listed(shape.opaque, key)) return true;
        if (const Field* const field = field_of(shape, key)) return keep_field(value, *field);

        // A decoder that folds case would have acted on it, so dropping it could change the meaning.
        const std::string folded = json::fold_case(key);
        if (folded != key && defines_key(shape, folded)) return refuse(key_case_text);
        const Field* const extension = extension_of(shape.place, key);
        return extension == nullptr || operator_names_this() ? keep_named(value)
                                                             : keep_extension(value, *extension);
    }

    // Of a member that the filter does not know, only what `fields` names stays.
    bool keep_named(json::Value& value) {
        if (operator_names_this()) return true;
        if (is_scalar(value) || !operator_names_more_within()) return remove();
        if (json::Array* const entries = value.if_array()) {
            keep_entries(*entries, [this](json::Value& entry) { return keep_named(entry); });
        } else {
            keep_members(*value.if_object(),
                         [this](json::Member& member) { return keep_named(member.value); });
        }
        return true;
    }

    // Another provider may use the same key for another type of value, which is then an unknown member.
    bool keep_extension(json::Value& value, const Field& field) {
        if (field.place == Place::scalars) return holds_only_scalars(value) || keep_named(value);
        if (field.place != Place::anything && !holds_only_objects(value)) return remove();
        if (field.place == Place::plugin && !value.is_array()) return remove();
        const bool had_entries = !value.array().empty();
        return keep_field(value, field) && !(had_entries && value.array().empty());
    }

    bool keep_field(json::Value& value, const Field& field) {
        if (is_restrictive(value, field)) return true;
        if (field.needs == feature::named_in_fields && operator_names_this()) return true;
        // Dropped where its feature is missing, since some servers only test that the key is there.
        if (asks_nothing(value)) return (field.needs & ~granted_) == 0;
        if (!permits(field.needs, field.otherwise)) return false;
        if (field.place == Place::anything) return true;
        json::Array* const entries = value.if_array();
        if (entries == nullptr) return keep_value(value, field.place, false);
        keep_entries(*entries, [&](json::Value& entry) { return keep_value(entry, field.place, true); });
        return true;
    }

    std::span<const Shape> shapes_;
    Features granted_;
    const std::vector<std::string>& extra_fields_;
    std::string path_;  // The keys down to the member in hand, joined by dots.
    Filtered result_;
};

// Two kinds of Responses item are only an id for the provider to look up, and no type says so.
void check_item_lookups(json::Value& body, Filtered& result) {
    json::Value* const input = body.find("input");
    if (input == nullptr) return;
    const auto is_reference = [](const json::Value& item) {
        return item.is_object() && item["type"].is_null() && item["content"].is_null();
    };
    if (is_reference(*input) || std::ranges::any_of(input->array(), is_reference)) {
        result = {.refused = true, .what = missing_feature_texts[std::countr_zero(feature::store)]};
    } else if (json::Array* const items = input->if_array()) {
        // SDKs send these back unasked, and with nothing stored the provider would fail the request.
        result.removed += static_cast<int>(std::erase_if(*items, [](const json::Value& item) {
            return item["type"].string() == "reasoning" && item["encrypted_content"].string().empty() &&
                   item["content"].array().empty();
        }));
    }
}

void forbid_storing(Dialect api, json::Value& body, Filtered& result) {
    // Responses stores by default. Chat servers that never store may reject the field, so it is not added.
    const json::Value* const store = body.find("store");
    if (api == Dialect::messages || (api == Dialect::chat && store == nullptr)) return;
    if (store != nullptr && !asks_nothing(*store)) ++result.removed;
    body.set("store", false);
    if (api == Dialect::responses) check_item_lookups(body, result);
}

// Without this a Chat Completions stream reports no token counts.
void ask_for_usage(json::Value& body) {
    json::Value options;
    const json::Value& obfuscation = body["stream_options"]["include_obfuscation"];
    if (obfuscation.is_bool()) options.set("include_obfuscation", obfuscation);
    options.set("include_usage", true);
    body.set("stream_options", std::move(options));
}

}  // namespace

Filtered filter_request(Dialect api, json::Value& body, const std::vector<std::string>& features,
                        const std::vector<std::string>& extra_fields, Purpose purpose) {
    const Features granted = features_named(features);
    const std::array shapes{chat_shapes(), responses_shapes(), anthropic_shapes(), std::span<const Shape>()};
    Filtered result = RequestWalk(shapes[static_cast<std::size_t>(api)], granted, extra_fields).run(body);
    if (result.refused) return result;

    // Python servers read 1 and "true" as true, and would stream where the gateway expects one body.
    const json::Value& stream = body["stream"];
    if (!stream.is_null() && !stream.is_bool()) return {.refused = true, .what = bad_structure_text};
    if (api == Dialect::chat && stream.is_true()) ask_for_usage(body);
    if ((granted & feature::store) == 0) forbid_storing(api, body, result);
    // A count stores nothing, and its endpoint rejects the field.
    if (purpose == Purpose::token_count) body.take("store");
    return result;
}

int fix_fields(json::Value& body, const json::Value& fixed) {
    int replaced = 0;
    for (const auto& [key, value] : fixed.object()) {
        json::Value* const asked = body.find(key);
        if (asked != nullptr && asked->is_object() && value.is_object()) {
            replaced += fix_fields(*asked, value);
            continue;
        }
        if (asked != nullptr && json::dump(*asked) != json::dump(value)) ++replaced;
        body.set(key, value);
    }
    return replaced;
}

}  // namespace cordon::model
