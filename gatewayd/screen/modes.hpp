// The modes that the agent has set, so that they can be set again after the panel or the shell has had the
// terminal. common/sys/terminal.hpp undoes the same ones.
#pragma once

#include <array>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cordon::screen {

class Modes {
public:
    // Each takes what the filter has passed. `whole` is the sequence as it was written to the terminal.
    void note_escape(std::string_view whole);
    void note_sequence(std::string_view leader, std::span<const long> numbers, char final,
                       std::string_view whole);

    [[nodiscard]] bool on_alternate_screen() const { return alternate_; }
    // For a terminal that has just been reset.
    [[nodiscard]] std::string replay() const;

private:
    void note_private(long mode, char final);

    bool alternate_ = false;
    std::map<std::string, std::string> latest_;  // For each setting, the sequence that last chose it.
    std::array<std::vector<std::string>, 2> key_stacks_;  // kitty keeps one for each of the two screens.
};

}  // namespace cordon::screen
