#include "common/json/json.hpp"

#include <algorithm>
#include <charconv>

#include "common/sys/pace.hpp"
#include "common/text/printable.hpp"

namespace cordon::json {

Value::Value() noexcept = default;
Value::Value(std::nullptr_t) noexcept {}
Value::Value(bool value) noexcept : data_(value) {}
Value::Value(Number value) noexcept : data_(std::move(value)) {}
Value::Value(Folded value) noexcept : data_(std::move(value)) {}
Value::Value(std::string value) noexcept : data_(std::move(value)) {}
Value::Value(std::string_view value) : data_(std::string(value)) {}
Value::Value(const char* value) : data_(std::string(value)) {}
Value::Value(Array value) noexcept : data_(std::move(value)) {}
Value::Value(Object value) noexcept : data_(std::move(value)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

bool Value::is_true() const {
    return is_bool() && std::get<bool>(data_);
}

std::optional<std::int64_t> Value::integer() const {
    const std::string_view text = digits();
    std::int64_t result = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), result);
    if (error != std::errc{} || end != text.end()) return std::nullopt;
    return result;
}

std::string_view Value::digits() const {
    return is_number() ? std::get<Number>(data_).text : std::string_view{};
}

std::string_view Value::folded() const {
    const Folded* kept = std::get_if<Folded>(&data_);
    return kept != nullptr ? kept->text : std::string_view{};
}

std::string_view Value::string() const {
    return is_string() ? std::get<std::string>(data_) : std::string_view{};
}

const Array& Value::array() const {
    static const Array none;
    return is_array() ? std::get<Array>(data_) : none;
}

const Object& Value::object() const {
    static const Object none;
    return is_object() ? std::get<Object>(data_) : none;
}

const Value& Value::operator[](std::string_view key) const {
    static const Value null;
    const Value* found = find(key);
    return found != nullptr ? *found : null;
}

const Value* Value::find(std::string_view key) const {
    for (const Member& member : object()) {
        if (member.key == key) return &member.value;
    }
    return nullptr;
}

Value* Value::find(std::string_view key) {
    return const_cast<Value*>(static_cast<const Value*>(this)->find(key));
}

Value& Value::set(std::string_view key, Value value) {
    if (!is_object()) data_ = Object{};
    if (Value* old = find(key)) return *old = std::move(value);
    if_object()->push_back({std::string(key), std::move(value)});
    return if_object()->back().value;
}

Value Value::take(std::string_view key) {
    Value* found = find(key);
    if (found == nullptr) return {};
    Value taken = std::move(*found);
    std::erase_if(*if_object(), [key](const Member& member) { return member.key == key; });
    return taken;
}

std::string Value::take_folded() {
    Folded* kept = std::get_if<Folded>(&data_);
    return kept != nullptr ? std::move(kept->text) : std::string();
}

namespace {

bool needs_escape(char c) {
    return static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\';
}

void escape_to(std::string& out, char c) {
    switch (c) {
        case '"': out += "\\\""; break;
        case '\\': out += "\\\\"; break;
        case '\n': out += "\\n"; break;
        case '\t': out += "\\t"; break;
        case '\r': out += "\\r"; break;
        case '\b': out += "\\b"; break;
        case '\f': out += "\\f"; break;
        default: out.append("\\u00").append(to_hex({&c, 1}));
    }
}

// Like `out += piece`, but reserves a little more after a long piece. Otherwise the closing bracket that
// follows it would make the string double its room and copy everything.
void append_to(std::string& out, std::string_view piece) {
    constexpr std::size_t room_after = 256;
    if (piece.size() > room_after) out.reserve(out.size() + piece.size() + room_after);
    out += piece;
}

}  // namespace

void quote_to(std::string& out, std::string_view text) {
    out += '"';
    while (!text.empty()) {
        pace();
        const auto* const special =
            std::find_if(text.begin(), text.end(), [](char c) { return needs_escape(c); });
        append_to(out, {text.begin(), special});
        if (special == text.end()) break;
        escape_to(out, *special);
        text = {special + 1, text.end()};
    }
    out += '"';
}

void dump_to(std::string& out, const Value& value) {
    pace();
    if (!value.folded().empty()) {
        append_to(out, value.folded());
    } else if (value.is_string()) {
        quote_to(out, value.string());
    } else if (value.is_number()) {
        out += value.digits();
    } else if (value.is_array()) {
        out += '[';
        for (const Value& item : value.array()) {
            if (&item != value.array().data()) out += ',';
            dump_to(out, item);
        }
        out += ']';
    } else if (value.is_object()) {
        out += '{';
        for (const Member& member : value.object()) {
            if (&member != value.object().data()) out += ',';
            quote_to(out, member.key);
            out += ':';
            dump_to(out, member.value);
        }
        out += '}';
    } else if (value.is_bool()) {
        out += value.is_true() ? "true" : "false";
    } else {
        out += "null";
    }
}

std::string dump(const Value& value) {
    std::string out;
    dump_to(out, value);
    return out;
}

Value sorted(Value value) {
    if (Array* items = value.if_array()) {
        for (Value& item : *items) item = sorted(std::move(item));
    } else if (Object* members = value.if_object()) {
        for (Member& member : *members) member.value = sorted(std::move(member.value));
        std::ranges::sort(*members, {}, &Member::key);
    }
    return value;
}

std::string fold_case(std::string_view key) {
    // The Kelvin sign and the long s are the two other letters that fold to ASCII.
    constexpr std::string_view kelvin = "\u212a";
    constexpr std::string_view long_s = "\u017f";
    std::string folded;
    while (!key.empty()) {
        if (key.starts_with(kelvin)) {
            folded += 'k';
            key.remove_prefix(kelvin.size());
        } else if (key.starts_with(long_s)) {
            folded += 's';
            key.remove_prefix(long_s.size());
        } else {
            const char c = key.front();
            folded += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
            key.remove_prefix(1);
        }
    }
    return folded;
}

}  // namespace cordon::json
