// Takes a message from a stream in which each is a fixed header, and then as many bytes as its `size` says.
#pragma once

#include <optional>
#include <string_view>

namespace cordon::framing {

// The header at the front of `bytes`, once it has arrived.
template <typename Header>
std::optional<Header> peek(std::string_view bytes) {
    Header found{};
    if (bytes.size() < sizeof found) return std::nullopt;
    bytes.copy(reinterpret_cast<char*>(&found), sizeof found);
    return found;
}

// Its body, once that has arrived too.
template <typename Header>
std::optional<std::string_view> body(const Header& header, std::string_view bytes) {
    if (bytes.size() - sizeof header < header.size) return std::nullopt;
    return bytes.substr(sizeof header, header.size);
}

}  // namespace cordon::framing
