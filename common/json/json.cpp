#include "common/json/json.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

namespace cordon::json {

Value::Value() noexcept = default;
Value::Value(std::nullptr_t) noexcept {}
Value::Value(bool value) noexcept : data_(value) {}
Value::Value(Number value) noexcept : data_(std::move(value)) {}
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

namespace {

constexpr std::size_t block_size = 16, longest_escape = 6;

bool needs_escape(char c) {
    return static_cast<unsigned char>(c) < 0x20 || c == '"' || c == '\\';
}

// How many of the sixteen bytes at `from` come before the first that needs an escape.
std::size_t plain_in_block(const char* from) {
    static_assert(std::endian::native == std::endian::little);
    unsigned char block __attribute__((vector_size(block_size)));
    std::memcpy(&block, from, block_size);
    const auto halves =
        std::bit_cast<std::array<std::uint64_t, 2>>((block < 0x20) | (block == '"') | (block == '\\'));
    if ((halves[0] | halves[1]) == 0) return block_size;
    return (halves[0] != 0 ? std::countr_zero(halves[0]) : 64 + std::countr_zero(halves[1])) / 8;
}

char* write_escape(char* to, char c) {
    constexpr std::string_view named = "\n\"\\\t\r\b\f", names = "n\"\\trbf", hex = "0123456789abcdef";
    *to++ = '\\';
    for (std::size_t i = 0; i < named.size(); ++i) {
        if (named[i] == c) return *to = names[i], to + 1;
    }
    const std::array code{'u', '0', '0', hex[c >> 4], hex[c & 15]};
    return std::copy(code.begin(), code.end(), to);
}

}  // namespace

// Large responses spend most of their time here, so plain bytes move a block at a time.
void quote_to(std::string& out, std::string_view text) {
    if (out.capacity() - out.size() < text.size()) out.reserve(out.size() + text.size() * 9 / 8 + 256);
    out += '"';
    std::array<char, 2048 + block_size + longest_escape> piece;  // NOLINT: written before it is read.
    for (const char *from = text.data(), *end = from + text.size(); from < end;) {
        char* to = piece.data();
        while (from < end && to + block_size + longest_escape <= piece.end()) {
            if (end - from >= static_cast<std::ptrdiff_t>(block_size)) {
                std::memcpy(to, from, block_size);
                const std::size_t plain = plain_in_block(from);
                if (plain == block_size) {
                    from += block_size, to += block_size;
                    continue;
                }
                from += plain, to += plain;
            }
            const char c = *from++;
            to = needs_escape(c) ? write_escape(to, c) : (*to = c, to + 1);
        }
        out.append(piece.data(), to);
        explicit_bzero(piece.data(), to - piece.data());
    }
    out += '"';
}

void dump_to(std::string& out, const Value& value) {
    if (value.is_string()) {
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
    } else {
        out += value.is_null() ? "null" : value.is_true() ? "true" : "false";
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
        const char c = key.starts_with(kelvin) ? 'k' : key.starts_with(long_s) ? 's' : key.front();
        key.remove_prefix(c == key.front() ? 1 : c == 'k' ? kelvin.size() : long_s.size());
        folded += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    }
    return folded;
}

}  // namespace cordon::json
