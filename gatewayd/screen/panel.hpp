// Cordon's own panel: what it shows, and what each key does. It does no input or output itself.
#pragma once

#include <sys/ioctl.h>

#include <functional>

#include "gatewayd/screen/overview.hpp"

namespace cordon::screen {

class Panel {
public:
    enum class Key : std::uint8_t { up, down, page_up, page_down, end, enter, yes, no, back, other };
    using Tell = std::function<void(terminal::Kind, std::string_view body)>;

    Panel(Tell tell_guard, winsize size);

    // The guard's two messages.
    void take_overview(std::string_view json);
    void take_page(std::string_view json);
    void resize(winsize size);
    // False if the key closes the panel.
    [[nodiscard]] bool press(Key key);
    // All of the screen. A `warning` takes the place of the line that lists the keys.
    [[nodiscard]] std::string picture(std::string_view warning) const;

private:
    struct Line {
        std::string text;  // Safe to draw, and no wider than the terminal.
        std::size_t entry;
    };

    [[nodiscard]] const std::vector<Entry>& entries() const { return page_ ? page_entries_ : overview_; }
    [[nodiscard]] std::size_t height() const;
    [[nodiscard]] std::size_t last_top() const;
    [[nodiscard]] bool is_deciding() const;
    [[nodiscard]] std::string help() const;
    void lay_out();
    void move(Key key);
    void select(bool forwards);
    void turn_to(std::optional<terminal::Page> page);
    void answer(terminal::Kind verdict);

    Tell tell_guard_;
    winsize size_;
    std::vector<Entry> overview_, page_entries_;
    std::optional<terminal::Page> page_, selected_;  // Without a page, the overview is shown.
    std::vector<Line> lines_;
    std::size_t top_ = 0;
    bool may_decide_ = false, has_request_ = false, seen_end_ = false, confirming_ = false;
};

}  // namespace cordon::screen
