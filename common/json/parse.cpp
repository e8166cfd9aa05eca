// simdjson reads the structure and the strings. This adds what it leaves to its caller: exact
// numbers, unique keys, a depth limit, and leaving no payload behind.
#include <simdjson.h>

#include <algorithm>
#include <cstring>

#include "common/json/json.hpp"

namespace cordon::json {
namespace {

namespace lazy = simdjson::ondemand;

constexpr std::string_view blanks = " \t\r\n";

bool is_number(std::string_view text) {
    const auto skip = [&text](std::string_view any_of) {
        const bool found = !text.empty() && any_of.contains(text.front());
        if (found) text.remove_prefix(1);
        return found;
    };
    const auto digits = [&text] {
        std::size_t count = 0;
        while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
        text.remove_prefix(count);
        return count > 0;
    };
    skip("-");
    if (!skip("0") && !digits()) return false;
    if (skip(".") && !digits()) return false;
    if (skip("eE")) {
        skip("+-");
        if (!digits()) return false;
    }
    return text.empty();
}

lazy::parser& parser() {
    static lazy::parser kept;
    return kept;
}

// Decodes the string that `token` holds straight into `out`: simdjson's own buffer is never wiped.
bool decode(std::string_view token, std::string& out) {
    const std::string_view inside = token.substr(1, token.rfind('"') - 1);
    if (!inside.contains('\\')) {
        out = inside;
        return true;
    }
    std::string_view decoded;
    out.resize_and_overwrite(inside.size() + simdjson::SIMDJSON_PADDING, [&](char* room, std::size_t) {
        auto* to = reinterpret_cast<std::uint8_t*>(room);
        const lazy::raw_json_string from(reinterpret_cast<const std::uint8_t*>(inside.data()));
        return parser().unescape(from, to).get(decoded) == simdjson::SUCCESS ? decoded.size() : 0;
    });
    if (out.capacity() > 2 * out.size()) out.shrink_to_fit();
    return !out.empty();  // An escape always stands for something.
}

class Builder {
public:
    Fault fault = Fault::syntax;
    const char* position = nullptr;  // Of the fault, where simdjson's own cursor has moved past it.

    bool read(lazy::value source, int depth, Value& out) {
        const std::string_view token = source.raw_json_token();
        if (token.starts_with('[') || token.starts_with('{')) {
            if (depth == 0) return fail(Fault::too_deep, token.begin());
            return token.starts_with('[') ? read_array(source, depth, out) : read_object(source, depth, out);
        }
        if (token.starts_with('"')) {
            out = std::string();
            // Asking for the string moves simdjson past it. Left there, it could pass for a key.
            return (source.get_raw_json_string().error() == simdjson::SUCCESS &&
                    decode(token, *out.if_string())) ||
                   fail(Fault::encoding, token.begin());
        }
        const std::string_view word = token.substr(0, token.find_last_not_of(blanks) + 1);
        if (word == "true" || word == "false") {
            out = word == "true";
        } else if (is_number(word)) {
            out = Number{std::string(word)};
        } else if (word != "null") {
            return fail(Fault::syntax, token.begin());
        }
        return true;
    }

private:
    bool fail(Fault what, const char* where) {
        fault = what;
        position = where;
        return false;
    }

    bool read_array(lazy::value& source, int depth, Value& out) {
        lazy::array array;
        if (source.get_array().get(array) != simdjson::SUCCESS) return false;
        Array items;
        for (auto next : array) {
            lazy::value item;
            if (std::move(next).get(item) != simdjson::SUCCESS) return false;
            if (!read(item, depth - 1, items.emplace_back())) return false;
        }
        out = std::move(items);
        return true;
    }

    bool read_object(lazy::value& source, int depth, Value& out) {
        lazy::object object;
        if (source.get_object().get(object) != simdjson::SUCCESS) return false;
        Object members;
        std::vector<std::pair<std::string_view, const char*>> keys;
        for (auto next : object) {
            lazy::field field;
            if (std::move(next).get(field) != simdjson::SUCCESS) return false;
            const char* start = field.key().raw() - 1;
            if (!decode({start, field.value().raw_json_token().begin()}, members.emplace_back().key))
                return fail(Fault::encoding, start);
            keys.emplace_back(std::string_view{}, start);
            if (!read(field.value(), depth - 1, members.back().value)) return false;
        }
        for (std::size_t i = 0; i < keys.size(); ++i) keys[i].first = members[i].key;
        std::ranges::sort(keys);
        for (std::size_t i = 1; i < keys.size(); ++i) {
            if (keys[i].first == keys[i - 1].first) return fail(Fault::duplicate_key, keys[i].second);
        }
        out = std::move(members);
        return true;
    }
};

// simdjson's first pass rejects bad UTF-8 and broken strings without saying where.
ParseError locate(std::string_view text) {
    std::size_t string_start = text.npos;
    for (std::size_t at = 0; at < text.size();) {
        const auto c = static_cast<unsigned char>(text[at]);
        std::size_t width = c < 0xc0 ? 1 : c < 0xe0 ? 2 : c < 0xf0 ? 3 : 4;
        if (c >= 0x80 && !simdjson::validate_utf8(text.substr(at, width))) return {Fault::encoding, at};
        if (c < 0x20 && string_start != text.npos) return {Fault::syntax, at};
        if (c == '"') string_start = string_start == text.npos ? at : text.npos;
        if (c == '\\' && at + 1 < text.size() && (text[at + 1] == '"' || text[at + 1] == '\\')) width = 2;
        at += width;
    }
    return {Fault::syntax, std::min(string_start, text.size())};
}

// `wrapped` is the text inside "[" and "]": simdjson then treats a bare scalar like any other value.
std::expected<Value, ParseError> parse_wrapped(const std::string& wrapped, std::string_view text, int depth) {
    lazy::document document;
    if (parser().iterate(wrapped.data(), text.size() + 2, wrapped.size()).get(document) !=
        simdjson::SUCCESS) {
        return std::unexpected(locate(text));
    }
    Builder builder;
    const auto cursor = [&] {
        const char* at = nullptr;
        return document.current_location().get(at) == simdjson::SUCCESS ? at : nullptr;
    };
    lazy::array array;
    std::optional<Value> result;
    bool whole = document.get_array().get(array) == simdjson::SUCCESS;
    if (whole) {
        for (auto next : array) {
            lazy::value item;
            whole = std::move(next).get(item) == simdjson::SUCCESS && !result &&
                    builder.read(item, depth, result.emplace());
            if (!whole) break;
        }
    }
    const char* at = builder.position != nullptr ? builder.position : cursor();
    if (whole && result && at == nullptr) return std::move(*result);
    const auto offset = at != nullptr ? static_cast<std::size_t>(at - wrapped.data() - 1) : text.size();
    return std::unexpected(ParseError{builder.fault, std::min(offset, text.size())});
}

}  // namespace

std::expected<Value, ParseError> parse(std::string_view text, int depth) {
    // Kept between calls, so that a large document does not fault in fresh pages each time.
    static std::string wrapped;
    const std::size_t needed = text.size() + 2 + simdjson::SIMDJSON_PADDING;
    if (wrapped.size() < needed) wrapped.resize(needed);
    wrapped[0] = '[';
    text.copy(&wrapped[1], text.size());
    wrapped[text.size() + 1] = ']';
    auto result = parse_wrapped(wrapped, text, depth);
    explicit_bzero(wrapped.data(), text.size() + 2);
    return result;
}

std::string explain(ParseError error, std::string_view text) {
    const std::string_view before = text.substr(0, error.offset);
    const auto line = std::ranges::count(before, '\n') + 1;
    const std::size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    constexpr const char* causes[] = {"not valid JSON", "not valid UTF-8, or a bad escape in a string",
                                      "a key appears twice in one object", "nested more than 64 levels deep"};
    return "line " + std::to_string(line) + ", column " + std::to_string(column) + ": " +
           causes[static_cast<int>(error.fault)];
}

}  // namespace cordon::json
