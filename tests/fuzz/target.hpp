// What every fuzz target has. They all live in one executable, which picks one by name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::fuzz {

using Seeds = std::vector<std::string>;

// Defining one registers it.
struct Target {
    Target(std::string_view name, void (*check)(std::string_view input), Seeds (*seeds)()) noexcept;
};

[[noreturn]] void broken(const char* property, const char* file, int line);

// Takes choices from the front of an input. An exhausted input gives zeros.
struct Choices {
    std::string_view rest;

    std::string_view bytes(std::size_t count) {
        const std::string_view taken = rest.substr(0, count);
        rest.remove_prefix(taken.size());
        return taken;
    }
    std::uint8_t byte() { return rest.empty() ? 0 : bytes(1).front(); }
    // Of two bytes, the low one first.
    std::uint16_t number() {
        const std::uint8_t low = byte();
        return static_cast<std::uint16_t>(low + 256 * byte());
    }
    // Up to the next NUL, which is dropped.
    std::string_view part() {
        const std::string_view taken = bytes(rest.find('\0'));
        bytes(1);
        return taken;
    }
};

// For seeds: what `number` and `part` read.
inline std::string as_number(std::size_t number) {
    return {static_cast<char>(number % 256), static_cast<char>(number / 256)};
}
inline std::string as_part(std::string_view text) {
    return std::string(text) + '\0';
}

}  // namespace cordon::fuzz

#define HOLDS(...) ((__VA_ARGS__) ? void() : cordon::fuzz::broken(#__VA_ARGS__, __FILE__, __LINE__))
