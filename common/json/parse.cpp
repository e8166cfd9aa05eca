// simdjson reads the structure and the strings. This adds what it leaves to its caller: exact
// numbers, unique keys, a depth limit, and leaving no payload behind.
#include <simdjson.h>
#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>
#include <utility>

#include "common/json/json.hpp"
#include "common/json/outline.hpp"
#include "common/sys/pace.hpp"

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

// Asking for a string moves simdjson past it. Left there, it could pass for a key.
bool pass_string(lazy::value& source) {
    return source.get_raw_json_string().error() == simdjson::SUCCESS;
}

// Makes a tree of the upper levels and text of those below, or else an outline.
class Builder {
public:
    Builder(const Reading& how, const char* start) : how_(how), start_(start) {}

    Fault fault = Fault::syntax;
    const char* position = nullptr;  // Of the fault, where simdjson's own cursor has moved past it.

    bool read(lazy::value source, int level, Value& out) {
        pace();
        const std::string_view token = source.raw_json_token();
        if (++values_ > how_.values) return fail(Fault::too_many_values, token.begin());
        if (!token.starts_with('[') && !token.starts_with('{')) return read_scalar(source, out);
        if (level >= how_.levels) {
            Folded folded;
            const bool whole = fold(source, level, folded.text);
            out = std::move(folded);
            return whole;
        }
        if (token.starts_with('[')) {
            out = Array{};
            Array& items = *out.if_array();
            return each_item(source, level,
                             [&](lazy::value item) { return read(item, level + 1, items.emplace_back()); });
        }
        out = Object{};
        Object& members = *out.if_object();
        return each_member(source, level, [&](const std::string& key, lazy::value value) {
            members.push_back({key, {}});
            return read(value, level + 1, members.back().value);
        });
    }

    bool read(lazy::value source, int level, Outline& out) {
        pace();
        const std::string_view token = source.raw_json_token();
        const std::size_t own = note(token, out);
        if (token.starts_with('"')) {
            // simdjson has checked all but the escapes.
            return (pass_string(source) && (!token.contains('\\') || decode(token, scratch_))) ||
                   fail(Fault::encoding, token.begin());
        }
        if (!token.starts_with('[') && !token.starts_with('{')) {
            Value scalar;
            return read_scalar(source, scalar);
        }
        std::size_t last = own;
        const auto add = [&](lazy::value value) {
            if (last != own) out.entries[last].next = static_cast<std::uint32_t>(out.entries.size());
            last = out.entries.size();
            return read(value, level + 1, out);
        };
        const auto add_member = [&](const std::string& /*key*/, lazy::value value) {
            note(key_token_, out);
            return add(value);
        };
        const bool whole =
            token.starts_with('[') ? each_item(source, level, add) : each_member(source, level, add_member);
        // Only blanks stand between the last value and the closing bracket.
        const std::size_t closing = out.text.find_first_not_of(blanks, out.entries[last].end);
        out.entries[own].end = static_cast<std::uint32_t>(closing + 1);
        return whole;
    }

private:
    // Gives the new entry's index.
    std::size_t note(std::string_view token, Outline& out) const {
        const auto begin = static_cast<std::uint32_t>(token.data() - start_);
        out.entries.push_back(
            {begin, begin + static_cast<std::uint32_t>(token.find_last_not_of(blanks) + 1)});
        return out.entries.size() - 1;
    }

    bool fail(Fault what, const char* where) {
        fault = what;
        position = where;
        return false;
    }

    bool read_scalar(lazy::value& source, Value& out) {
        const std::string_view token = source.raw_json_token();
        if (token.starts_with('"')) {
            out = std::string();
            return (pass_string(source) && decode(token, *out.if_string())) ||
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

    // Appends what `dump` would give for the same value.
    bool fold(lazy::value source, int level, std::string& out) {
        pace();
        const std::string_view token = source.raw_json_token();
        const std::size_t start = out.size();
        const auto separate = [&out, start] {
            if (out.size() > start + 1) out += ',';
        };
        bool whole = false;
        if (token.starts_with('[')) {
            out += '[';
            whole = each_item(source, level, [&](lazy::value item) {
                separate();
                return fold(item, level + 1, out);
            });
            out += ']';
        } else if (token.starts_with('{')) {
            out += '{';
            whole = each_member(source, level, [&](const std::string& key, lazy::value value) {
                separate();
                quote_to(out, key);
                out += ':';
                return fold(value, level + 1, out);
            });
            out += '}';
        } else if (token.starts_with('"') && !token.contains('\\')) {
            // simdjson has checked its characters, and without an escape it has only one spelling.
            whole = pass_string(source) || fail(Fault::encoding, token.begin());
            out += token.substr(0, token.rfind('"') + 1);
        } else {
            Value scalar;
            whole = read_scalar(source, scalar);
            dump_to(out, scalar);
        }
        return whole;
    }

    bool each_item(lazy::value& source, int level, const auto& visit) {
        if (level == how_.depth) return fail(Fault::too_deep, source.raw_json_token().begin());
        lazy::array array;
        if (source.get_array().get(array) != simdjson::SUCCESS) return false;
        for (auto next : array) {
            lazy::value item;
            if (std::move(next).get(item) != simdjson::SUCCESS || !visit(item)) return false;
        }
        return true;
    }

    bool each_member(lazy::value& source, int level, const auto& visit) {
        if (level == how_.depth) return fail(Fault::too_deep, source.raw_json_token().begin());
        lazy::object object;
        if (source.get_object().get(object) != simdjson::SUCCESS) return false;
        std::set<std::string> keys;
        for (auto next : object) {
            lazy::field field;
            if (std::move(next).get(field) != simdjson::SUCCESS) return false;
            const char* start = field.key().raw() - 1;
            std::string key;
            const std::string_view before_value(start, field.value().raw_json_token().begin());
            key_token_ = before_value.substr(0, before_value.rfind('"') + 1);
            if (!decode(key_token_, key)) return fail(Fault::encoding, start);
            const auto [kept, fresh] = keys.insert(std::move(key));
            if (!fresh) return fail(Fault::duplicate_key, start);
            if (!visit(*kept, field.value())) return false;
        }
        return true;
    }

    const Reading& how_;
    const char* start_;           // Of the text, in the copy that simdjson reads.
    std::string_view key_token_;  // Of the member that is being visited, with its quotes.
    std::string scratch_;
    std::size_t values_ = 0;
};

// simdjson's first pass rejects bad UTF-8 and broken strings without saying where.
ParseError locate(std::string_view text) {
    const std::size_t valid = utf8::find_invalid(text.begin(), text.end()) - text.begin();
    std::optional<std::size_t> open_quote;
    for (std::size_t at = 0; at < valid; ++at) {
        const auto c = static_cast<unsigned char>(text[at]);
        if (c < 0x20 && open_quote) return {Fault::syntax, at};
        if (c == '"') open_quote = open_quote ? std::nullopt : std::optional(at);
        if (text.substr(at).starts_with("\\\"") || text.substr(at).starts_with("\\\\")) ++at;
    }
    if (valid < text.size()) return {Fault::encoding, valid};
    return {Fault::syntax, open_quote.value_or(text.size())};
}

enum class Half : std::uint8_t { neither, first, second };

// Which half of a surrogate pair the text starts with, as an escape.
Half half_at(std::string_view text) {
    if (!text.starts_with("\\u")) return Half::neither;
    const std::string_view digits = text.substr(2, 4);
    unsigned unit = 0;
    std::from_chars(digits.begin(), digits.end(), unit, 16);
    if (unit < 0xd800 || unit > 0xdfff) return Half::neither;
    return unit < 0xdc00 ? Half::first : Half::second;
}

// `wrapped` is the text inside "[" and "]": simdjson then treats a bare scalar like any other value.
template <class Result>
std::expected<Result, ParseError> parse_wrapped(const std::string& wrapped, std::string_view text,
                                                const Reading& how, Result result) {
    lazy::document document;
    if (parser().iterate(wrapped.data(), text.size() + 2, wrapped.size()).get(document) !=
        simdjson::SUCCESS) {
        return std::unexpected(locate(text));
    }
    Builder builder(how, wrapped.data() + 1);
    const auto cursor = [&] {
        const char* at = nullptr;
        return document.current_location().get(at) == simdjson::SUCCESS ? at : nullptr;
    };
    lazy::array array;
    bool found = false;
    bool whole = document.get_array().get(array) == simdjson::SUCCESS;
    if (whole) {
        for (auto next : array) {
            lazy::value item;
            whole = std::move(next).get(item) == simdjson::SUCCESS && !std::exchange(found, true) &&
                    builder.read(item, 0, result);
            if (!whole) break;
        }
    }
    const char* at = builder.position != nullptr ? builder.position : cursor();
    if (whole && found && at == nullptr) return result;
    const auto offset = at != nullptr ? static_cast<std::size_t>(at - wrapped.data() - 1) : text.size();
    return std::unexpected(ParseError{builder.fault, std::min(offset, text.size())});
}

// Kept between calls, so that a large document does not fault in fresh pages each time.
std::string& wrapping() {
    static std::string kept;
    return kept;
}

template <class Result = Value>
std::expected<Result, ParseError> parse_strictly(std::string_view text, const Reading& how,
                                                 Result empty = {}) {
    std::string& wrapped = wrapping();
    const std::size_t needed = text.size() + 2 + simdjson::SIMDJSON_PADDING;
    if (wrapped.size() < needed) wrapped.resize(needed);
    wrapped[0] = '[';
    text.copy(&wrapped[1], text.size());
    wrapped[text.size() + 1] = ']';
    auto result = parse_wrapped(wrapped, text, how, std::move(empty));
    explicit_bzero(wrapped.data(), text.size() + 2);
    return result;
}

}  // namespace

std::expected<Value, ParseError> parse(std::string_view text, const Reading& how) {
    auto result = parse_strictly(text, how);
    if (result || !how.mend || result.error().fault != Fault::encoding) return result;
    return parse_strictly(mended(text), how);
}

std::expected<Value, ParseError> parse(std::string_view text, int depth) {
    return parse(text, Reading{.depth = depth});
}

std::expected<Outline, ParseError> outline(std::string_view text) {
    return parse_strictly(text, {}, Outline{.text = text});
}

std::string mended(std::string_view text) {
    constexpr std::size_t escape_size = 6;
    std::string valid;
    utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
    for (std::size_t at = valid.find('\\'); at != valid.npos; at = valid.find('\\', at + 2)) {
        pace();
        const std::string_view rest = std::string_view(valid).substr(at);
        if (half_at(rest) == Half::first && half_at(rest.substr(escape_size)) == Half::second) {
            at += escape_size;
        } else if (half_at(rest) != Half::neither) {
            valid.replace(at, escape_size, "\\ufffd");
        }
    }
    return valid;
}

std::string explain(ParseError error, std::string_view text) {
    const std::string_view before = text.substr(0, error.offset);
    const auto line = std::ranges::count(before, '\n') + 1;
    const std::size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    constexpr const char* causes[] = {"not valid JSON", "not valid UTF-8, or a bad escape in a string",
                                      "a key appears twice in one object", "nested more than 64 levels deep",
                                      "it holds too many values"};
    return "line " + std::to_string(line) + ", column " + std::to_string(column) + ": " +
           causes[static_cast<int>(error.fault)];
}

}  // namespace cordon::json
