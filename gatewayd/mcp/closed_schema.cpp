#include "gatewayd/mcp/closed_schema.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <ranges>
#include <regex>
#include <set>

#include "common/sys/pace.hpp"

namespace cordon::mcp {
namespace {

using json::Value;
using Keys = std::set<std::string_view>;

// Past any of these, a request is denied. References can form a loop, or double the work at each level.
constexpr int max_depth = 4 * json::max_depth;
constexpr std::size_t max_steps = 5'000'000, max_members = 250'000, max_pattern = 256;

bool is_false(const Value& schema) {
    return schema.is_bool() && !schema.is_true();
}

// If not, nothing below this schema needs to be read. It may say yes in vain.
bool may_close(const Value& schema) {
    return is_false(schema) || schema["$ref"].is_string() || std::ranges::any_of(schema.array(), may_close) ||
           std::ranges::any_of(schema.object(), may_close, &json::Member::value);
}

// Whether this alternative is one for an object, or for a list, at all. `{"type": "null"}` rules out no
// member, and must not excuse an object that the other alternative closes.
bool is_for(const Value& schema, std::string_view type) {
    const Value& types = schema["type"];
    if (types.is_string()) return types.string() == type;
    if (types.is_array()) return std::ranges::count(types.array(), type, &Value::string) != 0;
    const auto is_container = [](const Value& value) { return value.is_object() || value.is_array(); };
    if (const Value* only = schema.find("const")) return is_container(*only);
    return !schema["enum"].is_array() || std::ranges::any_of(schema["enum"].array(), is_container);
}

std::string unescape_pointer(std::string_view token) {
    std::string key;
    for (std::size_t i = 0; i < token.size(); ++i) {
        unsigned byte = 0;
        const std::string_view digits = token.substr(i + 1, 2);
        if (token[i] == '%' && std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end()) {
            key += static_cast<char>(byte);
            i += 2;
        } else if (token[i] == '~' && !digits.empty()) {
            key += token[++i] == '1' ? '/' : '~';
        } else {
            key += token[i];
        }
    }
    return key;
}

class Check {
public:
    explicit Check(const Value& root) : root_(root) {}

    // `value` is a scalar, or folded. It is unfolded a level at a time, and only where that can matter.
    bool admits(const Value& schema, const Value& value, int depth) {
        pace();
        if (is_false(schema)) return false;
        if (value.folded().empty()) return true;
        const auto [known, is_new] = closing_.try_emplace(&schema);
        if (is_new) known->second = may_close(schema);
        return !known->second || admits_text(schema, value.folded(), depth);
    }

    bool admits_text(const Value& schema, std::string_view text, int depth) {
        steps_ += text.size() / 64;
        const auto level = json::parse(text, {.levels = 1, .values = max_members});
        Keys named;
        return level && fits(schema, *level, {depth, false}, named);
    }

private:
    struct Place {
        int depth;
        bool is_alternative;
    };

    // Adds to `named` the members that the schema speaks of, which `unevaluatedProperties` needs to know.
    bool fits(const Value& schema, const Value& level, Place place, Keys& named) {
        pace();
        if (++steps_ > max_steps || ++place.depth > max_depth || is_false(schema)) return false;
        if (!schema.is_object()) return true;
        if (place.is_alternative && !is_for(schema, level.is_object() ? "object" : "array")) return false;
        Keys own;
        if (!fits_parts(schema, level, place, own)) return false;
        if (!(level.is_object() ? fits_members(schema, level, place.depth, own)
                                : fits_items(schema, level, place.depth)))
            return false;
        named.merge(own);
        return true;
    }

    bool fits_parts(const Value& schema, const Value& level, Place place, Keys& named) {
        if (schema["$ref"].is_string() && !fits(resolve(schema["$ref"].string()), level, place, named))
            return false;
        for (const Value& part : schema["allOf"].array()) {
            if (!fits(part, level, place, named)) return false;
        }
        const auto fits_alternative = [&](const Value& one) {
            return fits(one, level, {place.depth, true}, named);
        };
        for (const char* keyword : {"anyOf", "oneOf"}) {
            const json::Array& alternatives = schema[keyword].array();
            if (!alternatives.empty() && std::ranges::count_if(alternatives, fits_alternative) == 0)
                return false;
        }
        // Conditions are not judged, so either branch may be the one that holds.
        const std::array branches{&schema["then"], &schema["else"]};
        return std::ranges::count_if(branches, [&](const Value* one) { return fits_alternative(*one); }) != 0;
    }

    bool fits_members(const Value& schema, const Value& object, int depth, Keys& named) {
        for (const auto& [key, value] : object.object()) {
            std::vector<const Value*> rules;
            if (const Value* property = schema["properties"].find(key)) rules.push_back(property);
            for (const auto& [pattern, rule] : schema["patternProperties"].object()) {
                if (matches(pattern, key)) rules.push_back(&rule);
            }
            const Value* others = schema.find("additionalProperties");
            if (others == nullptr && !named.contains(key)) others = schema.find("unevaluatedProperties");
            if (rules.empty() && others != nullptr) rules.push_back(others);
            for (const Value* rule : rules) {
                if (!admits(*rule, value, depth)) return false;
                named.insert(key);
            }
        }
        return true;
    }

    // Older drafts list the first items under `items`, and name the rest `additionalItems`.
    bool fits_items(const Value& schema, const Value& list, int depth) {
        const bool older = schema["items"].is_array();
        const json::Array& first = schema[older ? "items" : "prefixItems"].array();
        const Value& rest = schema[older ? "additionalItems" : "items"];
        for (std::size_t i = 0; i < list.array().size(); ++i) {
            if (!admits(i < first.size() ? first[i] : rest, list.array()[i], depth)) return false;
        }
        return true;
    }

    // Nothing is fetched, so what is not in this schema closes nothing.
    [[nodiscard]] const Value& resolve(std::string_view reference) const {
        static const Value open;
        if (reference != "#" && !reference.starts_with("#/")) return open;
        const Value* found = &root_;
        for (const auto token : std::views::split(reference, '/') | std::views::drop(1)) {
            const std::string key = unescape_pointer(std::string_view(token));
            std::size_t index = found->array().size();
            std::from_chars(key.data(), key.data() + key.size(), index);
            found = index < found->array().size() ? &found->array()[index] : &(*found)[key];
        }
        return *found;
    }

    // A pattern that cannot be used matches no key, so a closed schema then denies those keys.
    bool matches(const std::string& pattern, const std::string& key) {
        if (pattern.size() > max_pattern || key.size() > max_pattern) return false;
        pace();
        const auto [known, is_new] = patterns_.try_emplace(pattern);
        try {
            // The agent chooses the key, so the matcher must not be the one that backtracks.
            if (is_new)
                known->second.assign(pattern, std::regex::ECMAScript | std::regex_constants::__polynomial);
            return std::regex_search(key, known->second);
        } catch (const std::regex_error&) {
            return false;
        }
    }

    const Value& root_;
    std::size_t steps_ = 0;
    std::map<const Value*, bool> closing_;
    std::map<std::string_view, std::regex> patterns_;
};

}  // namespace

bool keeps_within(const json::Value& schema, std::string_view arguments) {
    return !may_close(schema) || Check(schema).admits_text(schema, arguments, 0);
}

}  // namespace cordon::mcp
