// The JSON reader must agree with simdjson's DOM parser, and what it writes must read back the same.
#include "common/json/json.hpp"

#include <simdjson.h>

#include <algorithm>
#include <set>

#include "tests/fuzz/target.hpp"

namespace cordon::fuzz {
namespace {

bool is_same(const json::Value& ours, simdjson::dom::element theirs) {
    std::size_t count = 0;
    if (simdjson::dom::array items; theirs.get(items) == simdjson::SUCCESS) {
        for (const auto item : items) {
            if (count == ours.array().size() || !is_same(ours.array()[count], item)) return false;
            ++count;
        }
        return ours.is_array() && count == ours.array().size();
    }
    if (simdjson::dom::object members; theirs.get(members) == simdjson::SUCCESS) {
        // A repeated key cannot pass: one of the two would be missing here.
        std::set<std::string_view> keys;
        for (const auto [key, value] : members) {
            if (!keys.insert(key).second || ours.find(key) == nullptr || !is_same(ours[key], value))
                return false;
        }
        return ours.is_object() && keys.size() == ours.object().size();
    }
    if (theirs.is_string()) return ours.is_string() && ours.string() == theirs.get_string().value();
    if (theirs.is_bool()) return ours.is_bool() && ours.is_true() == theirs.get_bool().value();
    if (theirs.is_int64()) return ours.integer() == theirs.get_int64().value();
    return theirs.is_null() ? ours.is_null() : ours.is_number() && !ours.integer();
}

int depth_of(const json::Value& value) {
    int below = 0;
    for (const json::Value& item : value.array()) below = std::max(below, depth_of(item));
    for (const json::Member& member : value.object()) below = std::max(below, depth_of(member.value));
    return value.is_array() || value.is_object() ? below + 1 : 0;
}

void check_json(std::string_view text) {
    static simdjson::dom::parser oracle;
    // The oracle reads past the end, and takes a NUL there for the end of a number or a word.
    const simdjson::padded_string padded(std::string(text) + ' ');
    simdjson::dom::element theirs;
    const simdjson::error_code verdict = oracle.parse(padded).get(theirs);

    const auto ours = json::parse(text);
    // Folding changes how a value is held, and never what is accepted or written.
    const auto folded =
        json::parse(text, {.levels = static_cast<int>(text.size() % 3), .longest_string = text.size() % 16});
    HOLDS(folded.has_value() == ours.has_value() && (!ours || json::dump(*folded) == json::dump(*ours)));
    std::string minified(text);
    HOLDS(json::minify(minified).has_value() != ours.has_value());
    HOLDS(minified == (ours ? json::dump(*ours) : text));
    HOLDS(!ours || json::mended(text) == text);
    HOLDS(simdjson::validate_utf8(json::mended(text)));
    if (!ours) {
        const json::Fault fault = ours.error().fault;
        HOLDS(verdict != simdjson::SUCCESS || fault == json::Fault::duplicate_key ||
              fault == json::Fault::too_deep || text.contains('\0'));
        HOLDS(ours.error().offset <= text.size());
        HOLDS(json::explain(ours.error(), text).starts_with("line "));
        return;
    }
    // The oracle refuses a number that fits no machine type. Cordon keeps its digits.
    HOLDS(verdict == simdjson::SUCCESS ? is_same(*ours, theirs) : verdict == simdjson::NUMBER_ERROR);
    HOLDS(depth_of(*ours) <= json::max_depth);

    const std::string written = json::dump(*ours);
    HOLDS(written.size() <= text.size() &&
          std::ranges::none_of(written, [](unsigned char c) { return c < ' '; }));
    const auto reread = json::parse(written);
    HOLDS(reread && json::dump(*reread) == written);
    const json::Value ordered = json::sorted(*ours);
    HOLDS(verdict != simdjson::SUCCESS || is_same(ordered, theirs));
}

Seeds json_seeds() {
    return {R"({"a":[1,-0,2.5e-3,true,false,null],"A":{"\u212a":"\ud83d\ude00\n\u0000\/","k":""}})",
            R"({"a":1,"\u0061":2})",
            " 123456789012345678901234567890 \r\n",
            "1],[2",
            "\"caf\xc3\xa9 and sixteen more bytes\"",
            std::string(json::max_depth, '[') + std::string(json::max_depth, ']')};
}

const Target json_target("json", check_json, json_seeds);

}  // namespace
}  // namespace cordon::fuzz
