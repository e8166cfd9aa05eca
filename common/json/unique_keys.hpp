// Finds a key that an object has twice. A set of strings would take eight times the room of an object with
// many short members, so this keeps only each key's place, and sorts an object's keys as it ends.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace cordon::json {

class UniqueKeys {
public:
    explicit UniqueKeys(const char* text) : text_(text) {}

    // The keys of the objects that are still open. An inner object's come last.
    [[nodiscard]] std::size_t size() const { return keys_.size(); }
    void add(std::string_view token, std::string_view decoded);
    // Forgets the keys from `first` on. Gives the place of one that repeats an earlier one of them, or
    // nullptr.
    [[nodiscard]] const char* end_object(std::size_t first);

private:
    struct Key {
        std::uint32_t hash, offset, size;
    };

    [[nodiscard]] std::string name_of(const Key& key) const;

    const char* text_;
    std::deque<Key> keys_;
};

}  // namespace cordon::json
