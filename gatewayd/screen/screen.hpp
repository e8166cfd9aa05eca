// Carries output from the guard to the terminal, and keys and sizes back. While the panel or the operator's
// shell has the terminal, the agent's output waits and the agent gets no key.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "common/protocol/control.hpp"
#include "common/protocol/terminal.hpp"
#include "common/sys/buffer.hpp"
#include "common/sys/confine.hpp"
#include "gatewayd/screen/keys.hpp"
#include "gatewayd/screen/notices.hpp"

namespace cordon::screen {

class Screen {
public:
    // An agent that is a shell gets Ctrl-Z for its own jobs.
    explicit Screen(bool agent_is_shell) : agent_is_shell_(agent_is_shell) {}

    // Returns when the guard has gone, with the terminal as it was found.
    void run(const Confined& proof);

private:
    [[nodiscard]] bool hear_guard(int slot, Buffer& input);
    void obey(const terminal::Message& message);
    void hear_inspector();
    void hear_keys();
    void type(std::string_view keys);
    void press_panel_key();
    void press(const std::vector<Panel::Key>& keys);
    void draw_output();
    void draw_panel();
    void close_panel();
    void pause();
    void resume();
    [[nodiscard]] bool take_terminal();
    void give_back_terminal();
    void report_size();
    void ask_for_redraw();

    const bool agent_is_shell_;
    OutputFilter filter_;
    Buffer from_guard_, for_panel_;
    std::optional<std::string> output_;  // Not yet drawn. The guard sends no more meanwhile.
    std::optional<termios> settings_;    // The terminal's own, while it is taken.
    winsize size_{};                     // As the agent knows it.
    Millis size_due_{};
    bool lost_ = false, paused_ = false, closed_ = false, inspector_gone_ = false;
    Notices notices_;
    std::optional<Panel> panel_;
    std::optional<PanelKeys> panel_keys_;
    int panel_presses_ = 0;  // Of Ctrl-], with no other key between them.
};

}  // namespace cordon::screen
