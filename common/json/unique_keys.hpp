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

    // How many keys the open objects have so far. Note it as an object begins, and pass it to `end_object`.
    [[nodiscard]] std::size_t size() const { return keys_.size(); }
    void add(std::string_view token, std::string_view decoded);
    // Forgets the innermost object's keys, which are those from `first` on. If one of them is repeated, gives
    // the place of the repeat in the text, and otherwise nullptr.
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
