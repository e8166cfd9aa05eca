#include "gatewayd/screen/screen.hpp"

#include <poll.h>

#include <algorithm>

#include "common/sys/terminal.hpp"

namespace cordon::screen {
namespace {

using terminal::Kind;

// SIGWINCH goes to the terminal's foreground processes, and this is not one of them.
constexpr int size_check_ms = 100;
constexpr Millis time_to_notice_size{200};
constexpr int presses_to_quit = 3;

// The alternate screen, with no cursor and no wrapping. The title is Cordon's alone, so it shows that the
// panel is no picture of the agent's.
constexpr std::string_view enter_panel = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[22;2t\x1b]2;Cordon's panel\a";
constexpr std::string_view leave_panel = "\x1b[23;2t\x1b[2J\x1b[?1049l";

void tell_guard(Kind kind, std::string_view body = {}) {
    write_all(kind < Kind::paused ? terminal::guard_slot : terminal::panel_slot,
              terminal::encode(kind, body));
}

// The terminal is shared with the operator's shell, which may have left it non-blocking.
bool draw(std::string_view bytes) {
    while (!bytes.empty()) {
        pollfd room{STDOUT_FILENO, POLLOUT};
        const ssize_t sent = ::write(STDOUT_FILENO, bytes.data(), bytes.size());
        if (sent < 0 && (errno != EAGAIN || ::poll(&room, 1, -1) < 0)) return false;
        if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
    }
    return true;
}

}  // namespace

void Screen::run(const Confined& /*proof*/) {
    while (true) {
        // Until admission the terminal is the operator's, and Ctrl-C stops the start.
        std::array<pollfd, 4> watched{{{terminal::guard_slot, POLLIN},
                                       {inspector_gone_ ? -1 : terminal::inspector_slot, POLLIN},
                                       {settings_ && !lost_ ? STDIN_FILENO : -1, POLLIN},
                                       {terminal::panel_slot, POLLIN}}};
        const int ready = ::poll(watched.data(), watched.size(), settings_ ? size_check_ms : -1);
        if (watched[0].revents != 0 && !hear_guard(terminal::guard_slot, from_guard_)) break;
        if (watched[3].revents != 0 && !hear_guard(terminal::panel_slot, for_panel_)) break;
        if (watched[1].revents != 0) hear_inspector();
        if (settings_ && watched[2].revents != 0) hear_keys();
        if (ready == 0 && panel_keys_) press(panel_keys_->settle());
        draw_output();
        if (settings_) report_size();
        if (settings_ && !panel_) draw(notices_.update(size_.ws_col));
    }
    give_back_terminal();
}

bool Screen::hear_guard(int slot, Buffer& input) {
    const std::span<char> room = input.room(terminal::max_piece);
    const ssize_t got = ::read(slot, room.data(), room.size());
    if (got <= 0) return false;
    input.commit(static_cast<std::size_t>(got));
    while (const auto message = terminal::decode(input.view())) {
        obey(*message);
        input.consume(message->length());
    }
    return true;
}

void Screen::obey(const terminal::Message& message) {
    const bool is_set = terminal::value_in<std::uint32_t>(message.body).value_or(0) != 0;
    switch (message.kind) {
        case Kind::output: output_ = message.body; return;
        case Kind::waiting: notices_.waiting = is_set; return;
        case Kind::unsaved: notices_.unsaved = is_set; return;
        case Kind::overview:
            if (panel_) panel_->take_overview(message.body);
            return draw_panel();
        case Kind::page:
            if (panel_) panel_->take_page(message.body);
            return draw_panel();
        default:
            close_panel();
            draw_output();
            give_back_terminal();
            closed_ = true;
    }
}

void Screen::draw_output() {
    if (!output_ || panel_ || paused_ || closed_) return;
    const bool drawn = take_terminal() && draw(filter_.pass(*output_));
    output_.reset();
    tell_guard(drawn ? Kind::drawn : Kind::lost);
}

void Screen::hear_inspector() {
    terminal::Job word{};
    inspector_gone_ = ::read(terminal::inspector_slot, &word, 1) != 1;
    if (inspector_gone_) return;
    if (word == terminal::Job::resume) return resume();
    pause();
    send_byte(terminal::inspector_slot, std::to_underlying(word));
}

void Screen::pause() {
    if (std::exchange(paused_, true) || closed_) return;
    tell_guard(Kind::paused);
    if (!settings_) return;
    give_back_terminal();
    draw("\r\n\x1b[Jcordon: the agent and its calls are held; `fg` goes on\r\n");
}

void Screen::resume() {
    if (!std::exchange(paused_, false) || closed_) return;
    tell_guard(Kind::resumed);
    if (!take_terminal()) return tell_guard(Kind::lost);
    draw(filter_.modes().replay());
    ask_for_redraw();
}

bool Screen::take_terminal() {
    if (settings_) return true;
    termios raw{};
    if (::tcgetattr(STDOUT_FILENO, &raw) != 0) return false;
    settings_ = raw;
    ::cfmakeraw(&raw);
    return ::tcsetattr(STDOUT_FILENO, TCSANOW, &raw) == 0;
}

void Screen::give_back_terminal() {
    if (!settings_) return;
    close_panel();
    draw(notices_.withdraw());
    restore_terminal(STDOUT_FILENO, *settings_);
    settings_.reset();
}

void Screen::hear_keys() {
    std::array<char, 4096> room{};
    const ssize_t got = ::read(STDIN_FILENO, room.data(), room.size());
    if (got < 0 && errno == EAGAIN) return;
    lost_ = got <= 0;
    if (lost_) return tell_guard(Kind::lost);
    std::string_view keys(room.data(), static_cast<std::size_t>(got));
    for (std::size_t plain = 0; plain < keys.size() && !paused_;) {
        const std::size_t opens = control_key_at(keys.substr(plain), ']');
        const std::size_t pauses = agent_is_shell_ && !panel_ ? 0 : control_key_at(keys.substr(plain), 'z');
        if (opens + pauses == 0) {
            ++plain;
            continue;
        }
        type(keys.substr(0, plain));
        keys.remove_prefix(std::exchange(plain, 0) + opens + pauses);
        if (opens != 0) {
            press_panel_key();
        } else {
            // The terminal goes back first: the shell takes it as soon as the job has stopped.
            pause();
            send_byte(terminal::stop_job_slot, signal_byte::ready);
        }
    }
    if (!paused_) type(keys);
    explicit_bzero(room.data(), room.size());
}

void Screen::type(std::string_view keys) {
    if (keys.empty()) return;
    if (panel_keys_) return press(panel_keys_->read(keys));
    tell_guard(Kind::keys, keys);
}

// Ctrl-C belongs to the agent, which may hang or ignore it. So this key also ends the run.
void Screen::press_panel_key() {
    if (++panel_presses_ == presses_to_quit) return tell_guard(Kind::quit);
    if (!panel_) {
        winsize size{};
        ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        draw(notices_.withdraw().append(terminal_reset).append(enter_panel));
        panel_.emplace(tell_guard, size);
        panel_keys_.emplace();
    }
    draw_panel();
}

void Screen::press(const std::vector<Panel::Key>& keys) {
    if (keys.empty()) return;
    panel_presses_ = 0;
    for (const Panel::Key key : keys) {
        if (panel_ && !panel_->press(key)) close_panel();
    }
    draw_panel();
}

void Screen::draw_panel() {
    const bool one_more = panel_presses_ == presses_to_quit - 1;
    if (panel_) draw(panel_->picture(one_more ? "Press Ctrl-] once more to end the run." : ""));
}

void Screen::close_panel() {
    if (!panel_) return;
    panel_.reset();
    panel_keys_.reset();
    panel_presses_ = 0;
    tell_guard(Kind::panel_closed);
    draw(std::string(leave_panel).append(terminal_reset).append(filter_.modes().replay()));
    // The terminal has kept the main screen. The other one is where the panel was drawn.
    if (filter_.modes().on_alternate_screen()) ask_for_redraw();
}

void Screen::report_size() {
    winsize size{};
    if (now() < size_due_ || ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return;
    if (terminal::bytes_of(size) == terminal::bytes_of(size_)) return;
    size_ = size;
    tell_guard(Kind::resized, terminal::bytes_of(size_));
    if (panel_) panel_->resize(size_);
    draw_panel();
}

// Programs draw everything anew when their terminal's size changes, and many only then.
void Screen::ask_for_redraw() {
    if (size_.ws_col < 2) return;
    --size_.ws_col;
    tell_guard(Kind::resized, terminal::bytes_of(size_));
    size_due_ = now() + time_to_notice_size;
}

}  // namespace cordon::screen
