// What passes between the guard and the screen: a fixed header, then `size` bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "common/protocol/control.hpp"

namespace cordon::terminal {

enum class Kind : std::uint32_t {
    // To the screen.
    output,   // What the agent wrote. The first, which may be empty, makes the screen take the terminal.
    waiting,  // A std::uint32_t: how many calls wait for an approver.
    unsaved,  // A std::uint32_t: 1 while the agent's work is not being saved, and then 0.
    close,    // The agent is gone: give the terminal back.
    // From the screen.
    drawn,  // The last output is on the terminal.
    quit,   // The operator ends the run.
    lost,   // The terminal was closed.
    // From the screen, and on to the bridge as they are.
    keys,
    resized,  // A struct winsize.
};

// The screen's stdin and stdout are the operator's terminal.
inline constexpr int guard_slot = helper_slot::first_free;

inline constexpr std::size_t max_piece = 64 << 10;

struct Header {
    Kind kind;
    std::uint32_t size;
};

struct Message {
    Kind kind;
    std::string_view body;

    [[nodiscard]] std::size_t length() const { return sizeof(Header) + body.size(); }
};

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

// The value at the front of `bytes`, if there are enough of them.
template <typename Plain>
std::optional<Plain> value_in(std::string_view bytes) {
    Plain value{};
    if (bytes.size() < sizeof value) return std::nullopt;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

inline std::string encode(Kind kind, std::string_view body = {}) {
    const Header header{kind, static_cast<std::uint32_t>(body.size())};
    return std::string(bytes_of(header)).append(body);
}

// The message at the front of `bytes`, once all of it has arrived.
inline std::optional<Message> decode(std::string_view bytes) {
    const auto header = value_in<Header>(bytes);
    if (!header || bytes.size() - sizeof(Header) < header->size) return std::nullopt;
    return Message{header->kind, bytes.substr(sizeof(Header), header->size)};
}

}  // namespace cordon::terminal
