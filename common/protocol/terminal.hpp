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

    // The panel has a socket of its own, which carries nothing to or from the agent. To the screen:
    overview,  // JSON: the panel's first page, whenever it changes while the panel is open.
    page,      // JSON: the answer to `page_wanted`.
    // From the screen:
    paused,  // The operator's shell has the terminal, and calls are to be held.
    resumed,
    panel_opened,
    panel_closed,
    page_wanted,  // Each of these three has a Page.
    approve,
    deny,
};

// The screen's stdin and stdout are the operator's terminal.
inline constexpr int guard_slot = helper_slot::first_free;
inline constexpr int inspector_slot = guard_slot + 1;
inline constexpr int stop_job_slot = guard_slot + 2;  // A byte written here is Ctrl-Z for the run's job.
inline constexpr int panel_slot = guard_slot + 3;
// The guard's end of that one. It follows the relays'.
inline constexpr int guards_panel_slot = gatewayd_slot::first_courier + max_couriers + max_servers;

// From the inspector to the screen, which sends `pause` back once it has given the terminal up.
enum class Job : std::uint8_t { pause = 1, resume };

// Something that the panel shows whole.
struct Page {
    enum class Kind : std::int64_t { call, text } kind;
    std::int64_t number;  // A waiting call's, or a place in PanelContents::texts.
    bool operator==(const Page&) const = default;
};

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
