#include "common/json/unique_keys.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <tuple>
#include <utility>

#include "common/json/strings.hpp"
#include "common/sys/pace.hpp"

namespace cordon::json {

void UniqueKeys::add(std::string_view token, std::string_view decoded) {
    // The top five bits say how long the key is, so that a long key is never compared with many short ones.
    const auto magnitude = static_cast<std::size_t>(std::bit_width(decoded.size()));
    const std::size_t hash = (magnitude << 27) + std::hash<std::string_view>()(decoded) % (1 << 27);
    keys_.push_back({static_cast<std::uint32_t>(hash), static_cast<std::uint32_t>(token.data() - text_),
                     static_cast<std::uint32_t>(token.size())});
}

std::string UniqueKeys::name_of(const Key& key) const {
    std::string name;
    std::ignore = decode({text_ + key.offset, key.size}, name);  // It was decoded once before it was added.
    return name;
}

// The hash only saves decoding. Keys that were chosen to share one are still sorted in n log n steps.
const char* UniqueKeys::end_object(std::size_t first) {
    const auto own = keys_.begin() + static_cast<std::ptrdiff_t>(first);
    Pacer pacer;
    std::sort(own, keys_.end(), [&](const Key& one, const Key& other) {
        pacer.step();
        if (one.hash != other.hash) return one.hash < other.hash;
        pace();  // A key can be long.
        return std::pair(name_of(one), one.offset) < std::pair(name_of(other), other.offset);
    });
    const auto twice = std::adjacent_find(own, keys_.end(), [this](const Key& one, const Key& other) {
        return one.hash == other.hash && name_of(one) == name_of(other);
    });
    const char* const repeated = twice != keys_.end() ? text_ + std::next(twice)->offset : nullptr;
    keys_.resize(first);
    return repeated;
}

}  // namespace cordon::json
