#include "gatewayd/screen/keys.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace cordon::screen {
namespace {

using Key = Panel::Key;

struct Binding {
    std::string_view bytes;
    Key key;
};

constexpr auto bindings = std::to_array<Binding>({
    {"\x1b[A", Key::up},
    {"k", Key::up},
    {"\x1b[B", Key::down},
    {"j", Key::down},
    {"\x1b[5~", Key::page_up},
    {"b", Key::page_up},
    {"\x1b[6~", Key::page_down},
    {" ", Key::page_down},
    {"G", Key::end},
    {"\r", Key::enter},
    {"y", Key::yes},
    {"n", Key::no},
    {"q", Key::back},
    {"\x03", Key::back},
});

const Binding* binding_of(std::string_view bytes) {
    const auto* found = std::ranges::find(bindings, bytes, &Binding::bytes);
    return found != bindings.end() ? found : nullptr;
}

}  // namespace

std::size_t control_key_at(std::string_view bytes, char key) {
    constexpr char to_control = 0x1f;
    if (bytes.starts_with(static_cast<char>(key & to_control))) return 1;
    if (!bytes.starts_with("\x1b[")) return 0;
    // kitty's encoding and xterm's. Caps Lock and Num Lock count as modifiers.
    for (const int modifiers : {5, 69, 133, 197}) {
        for (const char* form : {"\x1b[{0};{1}u", "\x1b[{0};{1}:1u", "\x1b[27;{1};{0}~"}) {
            const std::string sequence = fmt::format(fmt::runtime(form), static_cast<int>(key), modifiers);
            if (bytes.starts_with(sequence)) return sequence.size();
        }
    }
    return 0;
}

std::vector<Key> PanelKeys::read(std::string_view bytes) {
    after_escape_ = bytes == "\x1b";
    // The filter would drop Ctrl-C and the paging keys. No answer, and no part of one, is spelled like them.
    const Binding* whole = binding_of(bytes);
    if (whole != nullptr && (bytes.front() == '\x1b' || bytes.front() == '\x03')) return {whole->key};
    std::vector<Key> keys;
    for (const char byte : bytes) {
        const std::string passed = filter_.pass({&byte, 1});
        if (const Binding* binding = binding_of(passed)) {
            keys.push_back(binding->key);
        } else if (passed.size() == 1) {
            keys.push_back(Key::other);
        }
    }
    return keys;
}

std::vector<Key> PanelKeys::settle() {
    if (!std::exchange(after_escape_, false)) return {};
    std::ignore = filter_.pass("\x18");  // Cancels the sequence that the ESC began.
    return {Key::back};
}

}  // namespace cordon::screen
