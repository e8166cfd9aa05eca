// Walks a request along the shapes of its dialect, and copies what may stay.
#include "gatewayd/model/filter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "gatewayd/model/dialect.hpp"
#include "gatewayd/model/media.hpp"

namespace cordon::model {
namespace {

using json::Node;

// In the order of the feature bits.
constexpr std::array<std::string_view, 6> missing_feature_texts{
    "hosted web search needs \"web_search\" in the model's `features`",
    "an MCP server that the provider calls needs \"remote_mcp\" in the model's `features`",
    "code execution at the provider needs \"code_execution\" in the model's `features`",
    "a URL that the provider would fetch needs \"remote_urls\" in the model's `features`",
    "state stored at the provider needs \"store\" in the model's `features`",
    "a hosted feature that no entry of `features` covers needs its name in the model's `fields`",
};
constexpr std::string_view unlisted_text =
    "a type that is not on the allow list needs its name in the model's `fields`";
constexpr std::string_view bad_media_text =
    "media must be a base64 data: URL, or an http(s) URL with \"remote_urls\" in the model's `features`";
constexpr std::string_view bad_structure_text = "a member of the request has the wrong JSON type";
constexpr std::string_view key_spelling_text = "a key is another spelling of one that the API defines";
constexpr std::string_view other_model_text = "the body names another model than the path";

// Short and plain enough for any terminal or message.
std::string as_name(std::string_view chosen) {
    constexpr std::size_t longest = 200;
    std::string name(chosen.substr(0, longest));
    std::ranges::replace_if(name, [](char c) { return c <= ' ' || c > '~'; }, '?');
    return name;
}

bool is_scalar(Node value) {
    return !value.is_object() && !value.is_array();
}

// Whether the value fits, or is a list of which every entry does.
bool holds_only(Node value, bool (*fits)(Node)) {
    if (!value.is_array()) return fits(value);
    Node entry = value.first();
    while (entry && fits(entry)) entry = entry.next();
    return !entry;
}

bool is_restrictive(Node value, const Field& field) {
    return !field.restrictive.empty() &&
           is_listed(field.restrictive, value.is_true() ? "true" : value.string());
}

// SDKs spell "not used" in these ways.
bool asks_nothing(Node value) {
    return value.is_null() || value.is_false() || (value.is_array() && !value.first());
}

const Field* extension_of(Place place, std::string_view key) {
    for (const Extension& extension : extensions()) {
        if (extension.within == place && is_listed(extension.field.keys, key)) return &extension.field;
    }
    return nullptr;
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

// No two keys become the same one, since a key that has a capital already is left alone.
std::string in_camel_case(const std::string& key) {
    if (json::fold_case(key) != key) return key;
    std::string camel;
    for (const char c : key) {
        const bool starts_word = camel.ends_with('_') && c >= 'a' && c <= 'z';
        if (starts_word) camel.pop_back();
        camel += starts_word ? static_cast<char>(c - 'a' + 'A') : c;
    }
    return camel;
}

// Sets each value of `imposed`, merging objects. Gives the number of other values that this replaced.
std::size_t impose(json::Value& asked, const json::Value& imposed) {
    if (!asked.is_object() || !imposed.is_object()) {
        const bool differs = !asked.is_null() && json::dump(asked) != json::dump(imposed);
        asked = imposed;
        return differs ? 1 : 0;
    }
    std::size_t replaced = 0;
    for (const auto& [key, value] : imposed.object()) {
        json::Value* const present = asked.find(key);
        replaced += impose(present != nullptr ? *present : asked.set(key, {}), value);
    }
    return replaced;
}

// Every step appends its subject to the result and answers true, or answers false, and the caller then takes
// back what was appended. The first refusal is the one reported.
class RequestWalk {
public:
    RequestWalk(const Model& model, const Occasion& occasion)
        : model_(model),
          occasion_(occasion),
          rules_(table_of(occasion.dialect).body),
          granted_(features_named(model.features)) {}

    Filtered run(Node request) {
        const Place root = occasion_.purpose == Purpose::embedding ? Place::embedding : Place::request;
        const Shape* const shape = shape_of(request, root, "-");
        if (!request.is_object() || shape == nullptr) return {.refusal = Objection{bad_structure_text}};

        json::Value needed = needed_in(request);
        json::Value fixed = json::parse(model_.fixed).value_or(json::Object{});
        constexpr std::size_t room_for_needs = 128;
        out().reserve(request.text().size() + model_.fixed.size() + room_for_needs);
        copy_members(request, shape, [&](const std::string& key, Node value) {
            const std::size_t start = out().size();
            if (!keep_member(key, value, *shape)) return false;
            if (needed.find(key) == nullptr && fixed.find(key) == nullptr) return true;
            json::Value asked = json::parse(std::string_view(out()).substr(start)).value();
            if (needed.find(key) != nullptr) impose(asked, needed.take(key));
            if (fixed.find(key) != nullptr && impose(asked, fixed.take(key)) > 0)
                result_.removed.add_known(key);
            out().resize(start);
            json::dump_to(out(), asked);
            return true;
        });
        impose(needed, fixed);
        if (!needed.object().empty()) {
            out().pop_back();
            out().append(out() == "{" ? "" : ",").append(json::dump(needed), 1);
        }
        return std::move(result_);
    }

private:
    std::string& out() { return result_.body; }

    // What Cordon itself sets in this request.
    json::Value needed_in(Node request) {
        json::Value needed = json::Object{};
        if (occasion_.purpose != Purpose::completion) return needed;
        if (!rules_.without_store.empty() && (granted_ & feature::store) == 0)
            impose(needed, json::parse(rules_.without_store).value());
        if (!rules_.for_usage.empty() && request["stream"].is_true()) {
            impose(needed, json::parse(rules_.for_usage).value());
            result_.hides_usage = !request["stream_options"]["include_usage"].is_true();
        }
        return needed;
    }

    bool copy(Node value) {
        out() += value.text();
        return true;
    }

    bool refuse(std::string_view why, std::string_view name) {
        if (!result_.refusal) result_.refusal = Objection{why, as_name(name)};
        return false;
    }

    bool refuse(std::string_view why) { return refuse(why, path_); }

    bool remove_unknown(std::string_view name) {
        result_.removed.add_unknown(name);
        return false;
    }

    [[nodiscard]] std::string_view last_key() const {
        return std::string_view(path_).substr(path_.rfind('.') + 1);
    }

    [[nodiscard]] Features missing(Features needs) const { return needs & ~granted_; }

    [[nodiscard]] std::string_view text_for(Features needs) const {
        return missing_feature_texts.at(std::countr_zero(missing(needs)));
    }

    // The word by which a value's shape is found; empty if it can have none.
    [[nodiscard]] std::string type_of(Node value, Place place) const {
        if (value.is_string()) return value.string();
        if (place == Place::plugin) return plugin_type(value);
        const std::string_view implied =
            rules_.implied_type != nullptr ? rules_.implied_type(value, place) : "";
        if (!implied.empty()) return std::string(implied);
        const Node type = value["type"];
        if (type.is_null()) return "-";
        return type.string() == "-" ? "" : type.string();
    }

    [[nodiscard]] const Shape* shape_of(Node value, Place place, std::string_view type) const {
        for (const std::span<const Shape> shapes : {rules_.shapes, extension_shapes()}) {
            for (const Shape& shape : shapes) {
                if (shape.place == place && is_listed(value.is_string() ? shape.strings : shape.types, type))
                    return &shape;
            }
        }
        return nullptr;
    }

    // One spelling for each member, so that `fixed` and a policy see what the provider will.
    std::string key_of(Node value, Node object, const Shape* shape) {
        std::string key = value.key();
        if (!rules_.snake_case || shape == nullptr) return key;
        std::string camel = in_camel_case(key);
        if (camel == key || !defines_key(*shape, camel)) return key;
        if (object[camel]) refuse(key_spelling_text, key);
        return camel;
    }

    // `keep` judges each member's value, with `path_` leading to it.
    template <class Keep>
    bool copy_members(Node object, const Shape* shape, Keep keep) {
        const std::size_t own_length = path_.size();
        out() += '{';
        const std::size_t start = out().size();
        for (Node value = object.first(); value && !result_.refusal; value = value.next()) {
            const std::string key = key_of(value, object, shape);
            const std::size_t before = out().size();
            if (before > start) out() += ',';
            json::quote_to(out(), key);
            out() += ':';
            path_.append(own_length == 0 ? "" : ".").append(key);
            if (!keep(key, value)) out().resize(before);
            path_.resize(own_length);
        }
        out() += '}';
        return true;
    }

    template <class Keep>
    bool copy_entries(Node list, Keep keep) {
        out() += '[';
        const std::size_t start = out().size();
        for (Node entry = list.first(); entry && !result_.refusal; entry = entry.next()) {
            const std::size_t before = out().size();
            if (before > start) out() += ',';
            if (!keep(entry)) out().resize(before);
        }
        out() += ']';
        return true;
    }

    bool keep_media(Node value, Place place) {
        std::string room;
        const std::string_view text = value.string(room);
        if (place == Place::bytes && is_base64(text)) return copy(value);
        if (const auto type = inline_type(text)) {
            const std::string name = "media:" + std::string(*type);
            return is_inert(*type) || is_in_fields(model_, name) ? copy(value) : refuse(unlisted_text, name);
        }
        if (!is_web_url(text)) return refuse(bad_media_text);
        return missing(feature::remote_urls) == 0 ? copy(value) : refuse(text_for(feature::remote_urls));
    }

    bool keep_value(Node value, Place place, bool in_list) {
        if (value.is_string() && (place == Place::url || place == Place::bytes))
            return keep_media(value, place);
        if (!value.is_string() && !value.is_object()) return refuse(bad_structure_text);
        // Most of a request is text where any text will do, which need not be decoded.
        const Shape* shape = value.is_string() ? shape_of(value, place, "") : nullptr;
        if (shape != nullptr && missing(shape->needs) == 0) return copy(value);

        const std::string type = type_of(value, place);
        shape = shape_of(value, place, type);
        if (shape == nullptr || missing(shape->needs) != 0) return keep_unfit(value, type, shape, in_list);
        if (value.is_string()) return copy(value);
        return copy_members(value, shape, [&](const std::string& key, Node member) {
            if (key != "type") return keep_member(key, member, *shape);
            return is_scalar(member) ? copy(member) : refuse(bad_structure_text);
        });
    }

    // For a value whose type has no shape, or one that needs what is not granted.
    bool keep_unfit(Node value, const std::string& type, const Shape* shape, bool in_list) {
        if (type.empty()) return refuse(bad_structure_text);
        const std::string name = path_ + ':' + type;
        if ((shape == nullptr || shape->needs == feature::named_in_fields) && is_in_fields(model_, name))
            return copy(value);
        if (shape == nullptr) return refuse(unlisted_text, name);
        if (!in_list || shape->otherwise == Otherwise::refuse) return refuse(text_for(shape->needs), name);
        // The table's own pattern is fixed text, and the digits that fit it are not.
        const std::string_view pattern = pattern_for(shape->types, type);
        if (pattern == "*") return remove_unknown(name);
        result_.removed.add_known(std::string(last_key()) + ':' + std::string(pattern));
        return false;
    }

    bool keep_member(const std::string& key, Node value, const Shape& shape) {
        if (is_listed(shape.plain, key)) return keep_field(value, {.place = Place::scalars});
        if (is_listed(shape.opaque, key)) return copy(value);
        if (const Field* const field = field_of(shape, key)) return keep_field(value, *field);

        // A decoder that folds case would have acted on it, so dropping it could change the meaning.
        const std::string folded = json::fold_case(key);
        if (folded != key && defines_key(shape, folded)) return refuse(key_spelling_text);
        if (is_in_fields(model_, path_)) return copy(value);
        if (shape.unlisted_members == Otherwise::refuse) return !value.is_null() && refuse(unlisted_text);
        const Field* const extension = rules_.extended ? extension_of(shape.place, key) : nullptr;
        return extension == nullptr ? keep_named(value) : keep_extension(value, *extension);
    }

    // Of a member that the filter does not know, only what `fields` names stays.
    bool keep_named(Node value) {
        if (is_in_fields(model_, path_)) return copy(value);
        const auto is_within = [this](const std::string& named) { return named.starts_with(path_ + '.'); };
        if (is_scalar(value) || std::ranges::none_of(model_.extra_fields, is_within))
            return remove_unknown(path_);
        if (value.is_array()) return copy_entries(value, [this](Node entry) { return keep_named(entry); });
        return copy_members(value, nullptr,
                            [this](const std::string&, Node member) { return keep_named(member); });
    }

    // Another provider may use the same key for another type of value, which is then an unknown member.
    bool keep_extension(Node value, const Field& field) {
        if (field.place == Place::scalars)
            return holds_only(value, is_scalar) ? copy(value) : keep_named(value);
        const bool has_objects = holds_only(value, [](Node entry) { return entry.is_object(); });
        if (field.place != Place::anything && !has_objects) return remove_unknown(path_);
        if (field.place == Place::plugin && !value.is_array()) return remove_unknown(path_);
        // A list that has lost every entry goes too.
        return keep_field(value, field) && !(value.first() && out().ends_with(":[]"));
    }

    bool keep_field(Node value, const Field& field) {
        if (missing(field.needs) != 0) return keep_ungranted(value, field);
        switch (field.place) {
            case Place::anything: return copy(value);
            case Place::scalars:
                return holds_only(value, is_scalar) ? copy(value) : refuse(bad_structure_text);
            case Place::scalar_lists:
                return holds_only(value, [](Node entry) { return holds_only(entry, is_scalar); })
                           ? copy(value)
                           : refuse(bad_structure_text);
            case Place::flag:
                return value.is_true() || value.is_false() || value.is_null() ? copy(value)
                                                                              : refuse(bad_structure_text);
            case Place::model_name: return keep_model_name(value);
            default: break;
        }
        if (asks_nothing(value)) return copy(value);
        if (!value.is_array()) return keep_value(value, field.place, false);
        return copy_entries(value, [&](Node entry) { return keep_value(entry, field.place, true); });
    }

    bool keep_ungranted(Node value, const Field& field) {
        if (is_restrictive(value, field)) return copy(value);
        if (field.needs == feature::named_in_fields && is_in_fields(model_, path_)) return copy(value);
        if (!asks_nothing(value)) {
            if (field.otherwise == Otherwise::refuse) return refuse(text_for(field.needs));
            result_.removed.add_known(std::string(last_key()));
        }
        // One that asks nothing goes too, since some servers only test that the key is there.
        if (field.otherwise != Otherwise::switch_off) return false;
        out() += "false";
        return true;
    }

    bool keep_model_name(Node value) {
        if (!is_scalar(value)) return refuse(bad_structure_text);
        const std::string named(occasion_.named_in_path);
        const bool agrees = named.empty() || value.string() == named || value.string() == "models/" + named;
        return agrees ? copy(value) : refuse(other_model_text);
    }

    const Model& model_;
    const Occasion& occasion_;
    const BodyRules& rules_;
    Features granted_;
    std::string path_;  // The keys down to the member in hand, joined by dots.
    Filtered result_;
};

}  // namespace

void Removals::add_known(std::string name) {
    ++count;
    if (known.size() < most_names) known.insert(std::move(name));
}

void Removals::add_unknown(std::string_view name) {
    ++count;
    if (unknown.size() < most_names) unknown.insert(as_name(name));
}

bool is_in_fields(const Model& model, std::string_view name) {
    return std::ranges::find(model.extra_fields, name) != model.extra_fields.end();
}

Filtered filter_request(const Model& model, const Occasion& occasion, Node request) {
    return RequestWalk(model, occasion).run(request);
}

}  // namespace cordon::model
