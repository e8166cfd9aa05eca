// Cedar's values. They are immutable, so a copy shares its contents.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "common/json/json.hpp"

namespace cordon::cedar {

struct EntityId {
    std::string type, id;
    std::strong_ordering operator<=>(const EntityId&) const = default;
};

// An address with a prefix length. Host bits are kept, since Cedar's equality sees them.
struct Ip {
    bool v6 = false;
    std::array<std::uint8_t, 16> bytes{};
    int prefix = 0;
    std::strong_ordering operator<=>(const Ip&) const = default;
};

enum class Kind : std::uint8_t {
    boolean,
    integer,
    decimal,
    total,  // Not Cedar's own: a decimal that also compares with whole numbers. No policy can write one.
    datetime,
    duration,
    string,
    entity,
    ip,
    set,
    record
};

class Value;
// Both are kept sorted and without repeats, which makes lookup logarithmic and equality linear.
using Set = std::vector<Value>;
using Record = std::vector<std::pair<std::string, Value>>;

class Value {
public:
    Value();  // The empty record.
    // The first six kinds: a decimal or total counts ten-thousandths, the two of time count milliseconds.
    Value(Kind kind, std::int64_t number) : kind_(kind), data_(number) {}
    explicit Value(std::string text);
    explicit Value(EntityId entity);
    explicit Value(const Ip& ip);
    explicit Value(Set elements);
    explicit Value(Record members);  // Of two equal keys the first is kept.
    // A JSON number that is no int64. It is a string in every way, except that `was_number` tells.
    [[nodiscard]] static Value from_digits(std::string digits);

    [[nodiscard]] bool was_number() const { return was_number_; }
    [[nodiscard]] Kind kind() const { return kind_; }
    [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }

    // Each of these requires the matching kind.
    [[nodiscard]] std::int64_t number() const { return std::get<std::int64_t>(data_); }
    [[nodiscard]] const std::string& string() const { return *std::get<Shared<std::string>>(data_); }
    [[nodiscard]] const EntityId& entity() const { return *std::get<Shared<EntityId>>(data_); }
    [[nodiscard]] const Ip& ip() const { return *std::get<Shared<Ip>>(data_); }
    [[nodiscard]] const Set& set() const { return *std::get<Shared<Set>>(data_); }
    [[nodiscard]] const Record& record() const { return *std::get<Shared<Record>>(data_); }
    [[nodiscard]] bool contains(const Value& element) const;      // Of a set.
    [[nodiscard]] const Value* find(std::string_view key) const;  // In a record.

    // A total order for keeping sets; Cedar's `<` is narrower.
    std::strong_ordering operator<=>(const Value& other) const;
    bool operator==(const Value& other) const { return std::is_eq(*this <=> other); }

private:
    template <class T>
    using Shared = std::shared_ptr<const T>;

    Kind kind_;
    bool was_number_ = false;
    std::variant<std::int64_t, Shared<std::string>, Shared<EntityId>, Shared<Ip>, Shared<Set>, Shared<Record>>
        data_;
};

[[nodiscard]] inline Value make_bool(bool value) {
    return {Kind::boolean, value ? 1 : 0};
}
[[nodiscard]] inline Value make_long(std::int64_t value) {
    return {Kind::integer, value};
}
[[nodiscard]] inline Value make_string(std::string text) {
    return Value(std::move(text));
}
[[nodiscard]] inline Value make_record(Record members) {
    return Value(std::move(members));
}

// Converts what an agent sent. Numbers that are no int64 become strings of their digits; nulls
// vanish, and a lone one gives the empty record. `__entity` and `__extn` are ordinary keys here:
// otherwise an argument could pose as a principal or an address.
[[nodiscard]] Value from_untrusted(const json::Value& value);

}  // namespace cordon::cedar
