// simdjson reads the structure and the strings. This adds what it leaves to its caller: exact
// numbers, unique keys, a depth limit, and leaving no payload behind.
#include <simdjson.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <memory>
#include <utility>

#include "common/json/json.hpp"
#include "common/json/outline.hpp"
#include "common/json/strings.hpp"
#include "common/json/unique_keys.hpp"
#include "common/sys/pace.hpp"
#include "common/sys/wipe.hpp"

namespace cordon::json {
namespace {

namespace lazy = simdjson::ondemand;

bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

// simdjson's tokens end with the blanks that follow them.
std::string_view trimmed(std::string_view token) {
    while (!token.empty() && is_blank(token.back())) token.remove_suffix(1);
    return token;
}

bool is_container(std::string_view token) {
    return token.starts_with('[') || token.starts_with('{');
}

bool is_number(std::string_view text) {
    const auto skip = [&text](char wanted) {
        const bool found = text.starts_with(wanted);
        if (found) text.remove_prefix(1);
        return found;
    };
    const auto digits = [&text] {
        std::size_t count = 0;
        while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
        text.remove_prefix(count);
        return count > 0;
    };
    skip('-');
    if (!skip('0') && !digits()) return false;
    if (skip('.') && !digits()) return false;
    if (skip('e') || skip('E')) {
        if (!skip('+')) skip('-');
        if (!digits()) return false;
    }
    return text.empty();
}

// Moves simdjson past a string. If it were left to skip the string itself, it would take one that is followed
// by a colon for a key, and accept the text.
bool pass_string(lazy::value& source) {
    return source.get_raw_json_string().error() == simdjson::SUCCESS;
}

// Of a text that has been checked.
std::string without_blanks(std::string_view text) {
    std::string kept;
    kept.resize_and_overwrite(text.size() + simdjson::SIMDJSON_PADDING, [text](char* room, std::size_t) {
        std::size_t size = 0;
        return simdjson::minify(text.data(), text.size(), room, size) == simdjson::SUCCESS ? size : 0;
    });
    if (kept.capacity() > 2 * kept.size()) kept.shrink_to_fit();
    return kept;
}

// What is kept of a value that is only checked.
struct Nothing {};

// Checks one document. The type of `read`'s last argument says what is kept of it: a Value, an Outline or
// Nothing. All three go through `each_item` and `each_member`, which check the depth and the keys.
class Builder {
public:
    Builder(const Reading& how, const char* start) : how_(how), start_(start), keys_(start) {}

    Fault fault = Fault::syntax;
    const char* position = nullptr;  // Of the fault, where simdjson's own cursor has moved past it.

    bool read(lazy::value source, int level, Value& out) {
        pacer_.step();
        const std::string_view token = source.raw_json_token();
        if (++values_ > how_.values) return fail(Fault::too_many_values, token.begin());
        const bool is_long_string = token.starts_with('"') && token.size() > how_.longest_string;
        if (!is_container(token) && !is_long_string) return read_scalar(source, out);
        if (level >= how_.levels || is_long_string) return fold(source, level, out);
        if (token.starts_with('[')) {
            out = Array{};
            Array& items = *out.if_array();
            return each_item(source, level,
                             [&](lazy::value item) { return read(item, level + 1, items.emplace_back()); });
        }
        out = Object{};
        Object& members = *out.if_object();
        return each_member(source, level, [&](std::string_view key, lazy::value value) {
            members.push_back({std::string(key), {}});
            Nothing nothing;
            if (level == 0 && how_.wanted && !how_.wanted(key)) return read(value, level + 1, nothing);
            return read(value, level + 1, members.back().value);
        });
    }

    bool read(lazy::value source, int level, Outline& out) {
        pacer_.step();
        const std::string_view token = source.raw_json_token();
        const std::size_t own = note(token, out);
        if (!is_container(token)) return check_scalar(source);
        std::size_t last = own;
        const auto add = [&](lazy::value value) {
            if (last != own) out.entries[last].next = static_cast<std::uint32_t>(out.entries.size());
            last = out.entries.size();
            return read(value, level + 1, out);
        };
        const auto add_member = [&](std::string_view /*key*/, lazy::value value) {
            note(key_token_, out);
            return add(value);
        };
        const bool whole =
            token.starts_with('[') ? each_item(source, level, add) : each_member(source, level, add_member);
        out.entries[own].end = static_cast<std::uint32_t>(end_ - start_);
        return whole;
    }

    bool read(lazy::value source, int level, Nothing& out) {
        pacer_.step();
        const std::string_view token = source.raw_json_token();
        if (!is_container(token)) return check_scalar(source);
        const auto check = [&](lazy::value value) { return read(value, level + 1, out); };
        if (token.starts_with('[')) return each_item(source, level, check);
        return each_member(source, level,
                           [&](std::string_view /*key*/, lazy::value value) { return check(value); });
    }

private:
    bool fold(lazy::value source, int level, Value& out) {
        const char* const begin = source.raw_json_token().begin();
        Nothing nothing;
        has_odd_escape_ = false;
        if (!read(source, level, nothing)) return false;
        std::string text = *begin == '"' ? std::string(begin, end_) : without_blanks({begin, end_});
        out = Folded{has_odd_escape_ ? respelled(text) : std::move(text)};
        return true;
    }

    // Gives the new entry's index.
    std::size_t note(std::string_view token, Outline& out) const {
        const auto begin = static_cast<std::uint32_t>(token.data() - start_);
        out.entries.push_back({begin, begin + static_cast<std::uint32_t>(trimmed(token).size())});
        return out.entries.size() - 1;
    }

    bool fail(Fault what, const char* where) {
        fault = what;
        position = where;
        return false;
    }

    std::string_view take_word(lazy::value& source) {
        const std::string_view word = trimmed(source.raw_json_token());
        end_ = word.end();
        return word;
    }

    bool open_container(lazy::value& source, int level) {
        end_ = source.raw_json_token().begin() + 1;
        return level < how_.depth || fail(Fault::too_deep, end_ - 1);
    }

    // Only blanks stand between the last value and the closing bracket.
    void close_container() {
        while (is_blank(*end_)) ++end_;
        ++end_;
    }

    bool check_scalar(lazy::value& source) {
        const std::string_view word = take_word(source);
        if (!word.starts_with('"'))
            return word == "true" || word == "false" || word == "null" || is_number(word) ||
                   fail(Fault::syntax, word.begin());
        // simdjson has checked all but the escapes.
        const bool is_plain = is_spelled_plainly(word);
        has_odd_escape_ = has_odd_escape_ || !is_plain;
        return (pass_string(source) && (is_plain || decode(word, scratch_))) ||
               fail(Fault::encoding, word.begin());
    }

    bool read_scalar(lazy::value& source, Value& out) {
        const std::string_view word = take_word(source);
        if (word.starts_with('"')) {
            out = std::string();
            return (pass_string(source) && decode(word, *out.if_string())) ||
                   fail(Fault::encoding, word.begin());
        }
        if (word == "true" || word == "false") {
            out = word == "true";
        } else if (word != "null") {
            out = Number{std::string(word)};
        }
        return check_scalar(source);
    }

    bool each_item(lazy::value& source, int level, const auto& visit) {
        if (!open_container(source, level)) return false;
        lazy::array array;
        if (source.get_array().get(array) != simdjson::SUCCESS) return false;
        for (auto next : array) {
            lazy::value item;
            if (std::move(next).get(item) != simdjson::SUCCESS || !visit(item)) return false;
        }
        close_container();
        return true;
    }

    bool each_member(lazy::value& source, int level, const auto& visit) {
        if (!open_container(source, level)) return false;
        lazy::object object;
        if (source.get_object().get(object) != simdjson::SUCCESS) return false;
        const std::size_t first_key = keys_.size();
        std::string key;
        for (auto next : object) {
            lazy::field field;
            if (std::move(next).get(field) != simdjson::SUCCESS) return false;
            const char* start = field.key().raw() - 1;
            const std::string_view before_value(start, field.value().raw_json_token().begin());
            key_token_ = before_value.substr(0, before_value.rfind('"') + 1);
            if (!decode(key_token_, key)) return fail(Fault::encoding, start);
            keys_.add(key_token_, key);
            has_odd_escape_ = has_odd_escape_ || !is_spelled_plainly(key_token_);
            if (!visit(key, field.value())) return false;
        }
        close_container();
        const char* const repeated = keys_.end_object(first_key);
        return repeated == nullptr || fail(Fault::duplicate_key, repeated);
    }

    const Reading& how_;
    const char* start_;           // Of the text, in the copy that simdjson reads.
    const char* end_ = nullptr;   // Of the last value or bracket that was read.
    std::string_view key_token_;  // Of the member that is being visited, with its quotes.
    UniqueKeys keys_;
    Pacer pacer_;
    std::string scratch_;
    std::size_t values_ = 0;
    bool has_odd_escape_ = false;  // In the value that is being folded.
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

// simdjson reads past the end of its text, so the text is copied and padded. The copy is also put between "["
// and "]", so that a document that is one string or number takes the same path as any other value.
constexpr std::size_t wrapping_size = 2 + simdjson::SIMDJSON_PADDING;

std::string wrap(std::string_view text) {
    std::string wrapped;
    wrapped.reserve(text.size() + wrapping_size);
    wrapped.append("[").append(text).append("]").append(simdjson::SIMDJSON_PADDING, ' ');
    return wrapped;
}

std::string_view unwrapped(const std::string& wrapped) {
    return std::string_view(wrapped).substr(1, wrapped.size() - wrapping_size);
}

template <class Result>
std::expected<Result, ParseError> parse_wrapped(const std::string& wrapped, const Reading& how,
                                                Result result) {
    const std::string_view text = unwrapped(wrapped);
    // The parser asks for six times the text's size. It need not be wiped, because it stores only the
    // position of each token: `decode` keeps strings out of it.
    const std::unique_ptr<lazy::parser, DeleteUnwiped> parser(new lazy::parser);
    lazy::document document;
    pace();  // The first pass is one call, and the longest that a large text goes without a heartbeat.
    if (parser->iterate(wrapped.data(), text.size() + 2, wrapped.size()).get(document) != simdjson::SUCCESS)
        return std::unexpected(locate(text));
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
    // Without a fault, a position means that some text is left over.
    if (whole && found && at == nullptr) return result;
    const auto offset = at != nullptr ? static_cast<std::size_t>(at - wrapped.data() - 1) : text.size();
    return std::unexpected(ParseError{builder.fault, std::min(offset, text.size())});
}

}  // namespace

std::expected<Value, ParseError> parse(std::string_view text, const Reading& how) {
    auto result = parse_wrapped(wrap(text), how, Value());
    if (result || !how.mend || result.error().fault != Fault::encoding) return result;
    return parse_wrapped(wrap(mended(text)), how, Value());
}

std::expected<Value, ParseError> parse(std::string_view text, int depth) {
    return parse(text, Reading{.depth = depth});
}

std::expected<Outline, ParseError> outline(std::string_view text) {
    return parse_wrapped(wrap(text), {}, Outline{.text = text});
}

// simdjson's positions can take four times the text's size, so there is one copy of the text beside them.
std::optional<ParseError> minify(std::string& text) {
    std::string wrapped = wrap(text);
    pace();
    std::string().swap(text);
    const auto checked = parse_wrapped(wrapped, {}, Nothing());
    if (!checked) {
        text = unwrapped(wrapped);
        return checked.error();
    }
    text = without_blanks(unwrapped(wrapped));
    pace();
    std::string().swap(wrapped);
    if (!is_spelled_plainly(text)) text = respelled(text);
    return std::nullopt;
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
