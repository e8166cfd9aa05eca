// A JSON document that has been checked as `parse` checks it, and is read where it lies. Only the place of
// each value is stored, so a part of it can be judged and passed on without being decoded and written anew.
#pragma once

#include <cstdint>
#include <deque>
#include <expected>
#include <string>
#include <string_view>

#include "common/json/json.hpp"

namespace cordon::json {

// Borrows its text.
struct Outline {
    struct Entry {
        std::uint32_t begin = 0, end = 0;  // In the text.
        std::uint32_t next = 0;            // The following value of the same array or object, or 0.
    };

    std::string_view text;
    std::deque<Entry> entries;  // In document order. A member's key comes just before its value.
};

[[nodiscard]] std::expected<Outline, ParseError> outline(std::string_view text);

// One value of an outline, or none, which reads as null. As with Value, lookups chain.
class Node {
public:
    Node() = default;
    explicit Node(const Outline& document) : document_(&document) {}

    explicit operator bool() const { return document_ != nullptr; }
    // As it was written.
    [[nodiscard]] std::string_view text() const;

    [[nodiscard]] bool is_null() const { return text() == "null"; }
    [[nodiscard]] bool is_true() const { return text() == "true"; }
    [[nodiscard]] bool is_false() const { return text() == "false"; }
    [[nodiscard]] bool is_string() const { return text().starts_with('"'); }
    [[nodiscard]] bool is_array() const { return text().starts_with('['); }
    [[nodiscard]] bool is_object() const { return text().starts_with('{'); }

    // The decoded string, or an empty one for another type. The second form copies into `room` only if there
    // are escapes, and otherwise points into the document.
    [[nodiscard]] std::string string() const;
    [[nodiscard]] std::string_view string(std::string& room) const;

    // The values of an array or an object, in turn.
    [[nodiscard]] Node first() const;
    [[nodiscard]] Node next() const;
    // The key of this value. It may be asked only of a member of an object.
    [[nodiscard]] std::string key() const { return at(index_ - 1).string(); }
    [[nodiscard]] Node operator[](std::string_view name) const;

private:
    [[nodiscard]] Node at(std::uint32_t index) const;

    const Outline* document_ = nullptr;
    std::uint32_t index_ = 0;
};

}  // namespace cordon::json
