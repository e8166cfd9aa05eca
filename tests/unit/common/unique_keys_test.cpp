// Keys that were chosen to share a hash must cost little. The cost is counted and not timed: this program has
// a decoder of its own, which notes how often it is called.
#include "common/json/unique_keys.hpp"

#include <doctest/doctest.h>

#include <bit>
#include <functional>
#include <unordered_map>

#include "common/json/strings.hpp"

namespace {

std::size_t decodings = 0;

// A short key and a long one, whose hashes agree in all the 32 bits that a key has room for.
std::pair<std::string, std::string> colliding_keys() {
    const auto hash = [](std::string_view key) {
        return static_cast<std::uint32_t>(std::hash<std::string_view>()(key));
    };
    std::unordered_map<std::uint32_t, int> short_keys;
    for (int number = 0; number < 1 << 16; ++number) short_keys[hash(std::to_string(number))] = number;
    for (int number = 0;; ++number) {
        const std::string long_key = std::string(100, 'x') + std::to_string(number);
        if (const auto found = short_keys.find(hash(long_key)); found != short_keys.end())
            return {std::to_string(found->second), long_key};
    }
}

}  // namespace

bool cordon::json::decode(std::string_view token, std::string& out) {
    ++decodings;
    out = token;
    return true;
}

TEST_CASE("a long key is never decoded for a short one with the same hash") {
    const auto [short_key, long_key] = colliding_keys();
    const std::string text = short_key + long_key;
    cordon::json::UniqueKeys keys(text.data());
    keys.add(std::string_view(text).substr(0, short_key.size()), short_key);
    keys.add(std::string_view(text).substr(short_key.size()), long_key);
    decodings = 0;
    CHECK(keys.end_object(0) == nullptr);
    CHECK(decodings == 0);
}

TEST_CASE("a repeat among many keys with one hash is found in n log n steps") {
    constexpr std::size_t count = 2000, width = 4;
    std::string text;
    for (std::size_t i = 0; i < count; ++i) text += std::to_string(1000 + i * 7 % count);
    text += "2999";
    cordon::json::UniqueKeys keys(text.data());
    // Only the hash is taken from the second argument.
    for (std::size_t at = 0; at < text.size(); at += width)
        keys.add(std::string_view(text).substr(at, width), "same");
    decodings = 0;
    CHECK(keys.end_object(0) == &text[count * width]);
    CHECK(decodings >= count);
    CHECK(decodings <= 10 * count * std::bit_width(count));
}
