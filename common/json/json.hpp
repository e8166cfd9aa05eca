// The one JSON parser of the whole product. It refuses what two parsers could read differently, such as a
// repeated key or bad UTF-8, so that a server acts on the same value that the guard has checked.
#pragma once

#include <concepts>
#include <cstdint>
#include <expected>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace cordon::json {

inline constexpr int max_depth = 64;

class Value;
struct Member;
using Array = std::vector<Value>;
using Object = std::vector<Member>;  // In document order; keys are unique.

// A number keeps its digits, so no value is rounded on its way through.
struct Number {
    std::string text;
};

// An array, an object or a long string that has been checked and is kept as its one serialization. A tree of
// small values takes twenty times the room, and a string that only passes through need not be decoded.
// A Value that holds one is neither array, object nor string, so a check must not look for members in it.
// `folded` gives its text, which can be parsed again.
struct Folded {
    std::string text;
};

class Value {
public:
    Value() noexcept;
    Value(std::nullptr_t) noexcept;
    Value(bool value) noexcept;
    Value(Number value) noexcept;
    Value(Folded value) noexcept;
    Value(std::string value) noexcept;
    Value(std::string_view value);
    Value(const char* value);
    Value(Array value) noexcept;
    Value(Object value) noexcept;
    template <std::integral T>
    Value(T value) : Value(Number{std::to_string(value)}) {}
    Value(const Value& other);
    Value(Value&& other) noexcept;
    Value& operator=(const Value& other);
    Value& operator=(Value&& other) noexcept;
    ~Value();

    [[nodiscard]] bool is_null() const { return data_.index() == 0; }
    [[nodiscard]] bool is_bool() const { return std::holds_alternative<bool>(data_); }
    [[nodiscard]] bool is_number() const { return std::holds_alternative<Number>(data_); }
    [[nodiscard]] bool is_string() const { return std::holds_alternative<std::string>(data_); }
    [[nodiscard]] bool is_array() const { return std::holds_alternative<Array>(data_); }
    [[nodiscard]] bool is_object() const { return std::holds_alternative<Object>(data_); }

    // Reading a value as another type gives false, nothing or an empty one, so lookups chain.
    [[nodiscard]] bool is_true() const;
    [[nodiscard]] std::optional<std::int64_t> integer() const;  // No fraction, no exponent, in range.
    [[nodiscard]] std::string_view digits() const;
    [[nodiscard]] std::string_view folded() const;
    [[nodiscard]] std::string_view string() const;
    [[nodiscard]] const Array& array() const;
    [[nodiscard]] const Object& object() const;
    [[nodiscard]] const Value& operator[](std::string_view key) const;
    [[nodiscard]] const Value* find(std::string_view key) const;

    // These give nullptr for another type or a missing key.
    [[nodiscard]] Value* find(std::string_view key);
    [[nodiscard]] std::string* if_string() { return std::get_if<std::string>(&data_); }
    [[nodiscard]] Array* if_array() { return std::get_if<Array>(&data_); }
    [[nodiscard]] Object* if_object() { return std::get_if<Object>(&data_); }

    // Adds or replaces a member. Any other type becomes an object first.
    Value& set(std::string_view key, Value value);
    // Removes a member and returns it, or null.
    Value take(std::string_view key);
    // What `folded` gives, without a copy.
    std::string take_folded();

private:
    std::variant<std::monostate, bool, Number, Folded, std::string, Array, Object> data_;
};

struct Member {
    std::string key;
    Value value;
};

enum class Fault : std::uint8_t { syntax, encoding, duplicate_key, too_deep, too_many_values };

// Carries a position and never an excerpt, since the text may be payload.
struct ParseError {
    Fault fault;
    std::size_t offset;
};

// Says by its key whether a member's value is needed.
using Wanted = std::function<bool(std::string_view key)>;

// The options of `parse`. Whatever they leave out of the tree, the whole text is checked.
struct Reading {
    int depth = max_depth;  // Deeper nesting is an error.
    // Arrays and objects below this many levels are Folded. With 0 the whole document is.
    int levels = std::numeric_limits<int>::max();
    // A string that is written with more bytes than this is Folded too.
    std::size_t longest_string = std::numeric_limits<std::size_t>::max();
    // The most values that the tree may hold. A Folded one counts once.
    std::size_t values = std::numeric_limits<std::size_t>::max();
    // Half a surrogate pair, and bytes that are not UTF-8, become U+FFFD and are no error.
    bool mend = false;
    // If given, a member of the outermost object that is not wanted keeps its key, and its value is null.
    Wanted wanted;
};

[[nodiscard]] std::expected<Value, ParseError> parse(std::string_view text, const Reading& how);
[[nodiscard]] std::expected<Value, ParseError> parse(std::string_view text, int depth = max_depth);

// Turns `text` into what `dump` would give for it, in far less memory. After an error it is unchanged.
[[nodiscard]] std::optional<ParseError> minify(std::string& text);

// The same JSON text, with U+FFFD for each unpaired surrogate and for each byte that is not UTF-8.
[[nodiscard]] std::string mended(std::string_view text);

// "line 3, column 7: a key appears twice in one object"
[[nodiscard]] std::string explain(ParseError error, std::string_view text);

// One line, no spaces, members in their own order.
[[nodiscard]] std::string dump(const Value& value);
void dump_to(std::string& out, const Value& value);
void quote_to(std::string& out, std::string_view text);

// The same value with the members of every object sorted by key.
[[nodiscard]] Value sorted(Value value);

// Lower case, as a case-folding decoder such as Go's compares keys.
[[nodiscard]] std::string fold_case(std::string_view key);

}  // namespace cordon::json
