// The kinds of package registry that an HTTP sink can be.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cordon {

enum class Registry : std::uint8_t { none, npm, pypi, cargo, go };

inline constexpr std::array<std::string_view, 5> registry_words{"", "npm", "pypi", "cargo", "go"};

constexpr std::string_view word_for(Registry registry) {
    return registry_words.at(static_cast<std::size_t>(registry));
}

}  // namespace cordon
