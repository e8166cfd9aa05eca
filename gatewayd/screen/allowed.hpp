// All that an agent may send to the operator's terminal, beside text: what draws, what selects how keys
// are reported, and queries whose answers hold no text of the agent's choosing.
// A mode that is added here must be undone in common/sys/terminal.hpp, and kept in modes.cpp.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace cordon::screen {

// Backspace, tab, line feed, vertical tab, form feed, return, and the two shifts of line drawing.
inline constexpr std::string_view allowed_controls = "\b\t\n\v\f\r\x0e\x0f";

// After ESC: save and restore the cursor, the keypad's modes, index, next line, reverse index, line drawing.
inline constexpr auto allowed_escapes =
    std::to_array<std::string_view>({"7", "8", "=", ">", "D", "E", "M", "(0", "(B", ")0", ")B"});

// The colours of text and background, by which an agent chooses a light or a dark theme.
inline constexpr auto allowed_queries =
    std::to_array<std::string_view>({"\x1b]10;?\a", "\x1b]11;?\a", "\x1b]10;?\x1b\\", "\x1b]11;?\x1b\\"});

// CSI, then `leader`, at most `count` numbers, `intermediate`, and one of `finals`.
struct Sequence {
    std::string_view leader, intermediate, finals;
    std::size_t count;
    std::span<const long> values;  // If any are given, every number must be one of them.
};

namespace numbers {
inline constexpr std::array zero{0L};
inline constexpr std::array parts{0L, 1L, 2L};  // Not 3, which erases the terminal's history.
inline constexpr std::array reports{5L, 6L};
inline constexpr std::array insertion{4L};
inline constexpr std::array other_keys{0L, 1L, 2L, 4L};
inline constexpr std::array modes{
    1L,                          // Cursor keys.
    7L,                          // Wrapping.
    12L,   25L,                  // The cursor blinks; it is shown.
    47L,   1047L, 1048L, 1049L,  // The alternate screen.
    1000L, 1002L, 1003L, 1006L,  // The mouse.
    1004L, 2004L,                // Reports of focus and of pasting.
    2026L,                       // Updates in one piece.
};
}  // namespace numbers

// libvterm has room for no more in one sequence.
inline constexpr std::size_t max_numbers = 16;

inline constexpr auto allowed_sequences = std::to_array<Sequence>({
    {"", "", "ABCDEFGIZ`ade", 1, {}},       // Move the cursor.
    {"", "", "Hf", 2, {}},                  // Place it.
    {"", "", "su", 0, {}},                  // Save and restore it.
    {"", " ", "q", 1, {}},                  // Its shape.
    {"", "", "@LMPXb", 1, {}},              // Insert, delete and repeat.
    {"", "", "JK", 1, numbers::parts},      // Erase.
    {"", "", "ST", 1, {}},                  // Scroll.
    {"", "", "r", 2, {}},                   // The region that scrolls.
    {"", "", "m", max_numbers, {}},         // Colours and styles.
    {"", "", "hl", 1, numbers::insertion},  // Set and clear modes.
    {"?", "", "hl", max_numbers, numbers::modes},
    {"?", "$", "p", 1, numbers::modes},  // Ask for one.
    {"", "", "n", 1, numbers::reports},  // Ask for the status, or the cursor's place.
    {"", "", "c", 1, numbers::zero},     // Ask what kind of terminal it is.
    {">", "", "c", 1, numbers::zero},
    {">", "", "u", 1, {}},  // kitty's key encodings, for Shift-Enter and the like.
    {"<", "", "u", 1, {}},
    {"?", "", "u", 0, {}},
    {">", "", "m", 2, numbers::other_keys},  // xterm's.
});

}  // namespace cordon::screen
