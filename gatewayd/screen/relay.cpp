#include "gatewayd/screen/relay.hpp"

#include <poll.h>

#include <algorithm>

#include "common/sys/terminal.hpp"

namespace cordon::screen {
namespace {

using terminal::Kind;

// SIGWINCH goes to the terminal's foreground processes, and this is not one of them.
constexpr int size_check_ms = 100;
// The agent draws over the notice, not knowing of it.
constexpr Millis notice_interval{1000};
constexpr std::string_view unsaved_notice =
    " Cordon: the agent's latest work is not being saved. `cordon audit show last` says why. ";
constexpr std::string_view waiting_notice =
    " Cordon: a call waits for approval. Run `cordon watch` in another terminal. ";

// Ctrl-] as it is usually sent, and in kitty's and xterm's encodings.
constexpr auto quit_key = std::to_array<std::string_view>({"\x1d", "\x1b[93;5u", "\x1b[27;5;93~"});
constexpr int presses_to_quit = 3;

void tell_guard(Kind kind, std::string_view body = {}) {
    write_all(terminal::guard_slot, terminal::encode(kind, body));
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

void draw_top_line(std::string_view text) {
    draw(std::string("\x1b\x37\x1b[H\x1b[0m\x1b(B\x1b[2K\x1b[1;7m").append(text).append("\x1b\x38"));
}

}  // namespace

void Relay::run(const Confined& /*proof*/) {
    while (true) {
        // Until admission the terminal is the operator's, and Ctrl-C stops the start.
        std::array<pollfd, 2> watched{
            {{terminal::guard_slot, POLLIN}, {settings_ && !lost_ ? STDIN_FILENO : -1, POLLIN}}};
        ::poll(watched.data(), watched.size(), settings_ ? size_check_ms : -1);
        if (watched[0].revents != 0 && !hear_guard()) break;
        if (settings_) report_size();
        if (settings_ && watched[1].revents != 0) hear_keys();
        if (next_notice_ && now() >= *next_notice_) show_notice();
    }
    give_back_terminal();
}

bool Relay::hear_guard() {
    const std::span<char> room = from_guard_.room(terminal::max_piece);
    const ssize_t got = ::read(terminal::guard_slot, room.data(), room.size());
    if (got <= 0) return false;
    from_guard_.commit(static_cast<std::size_t>(got));
    while (const auto message = terminal::decode(from_guard_.view())) {
        if (message->kind == Kind::output) {
            const bool drawn = take_terminal() && draw(sieve_.pass(message->body));
            tell_guard(drawn ? Kind::drawn : Kind::lost);
        } else if (message->kind == Kind::waiting) {
            set_notices(terminal::value_in<std::uint32_t>(message->body).value_or(0) != 0, unsaved_);
        } else if (message->kind == Kind::unsaved) {
            set_notices(waiting_, terminal::value_in<std::uint32_t>(message->body).value_or(0) != 0);
        } else {
            give_back_terminal();
        }
        from_guard_.consume(message->length());
    }
    return true;
}

bool Relay::take_terminal() {
    if (settings_) return true;
    termios raw{};
    if (::tcgetattr(STDOUT_FILENO, &raw) != 0) return false;
    settings_ = raw;
    ::cfmakeraw(&raw);
    return ::tcsetattr(STDOUT_FILENO, TCSANOW, &raw) == 0;
}

void Relay::give_back_terminal() {
    set_notices(false, false);
    if (settings_) restore_terminal(STDOUT_FILENO, *settings_);
    settings_.reset();
}

void Relay::hear_keys() {
    std::array<char, 4096> room{};
    const ssize_t got = ::read(STDIN_FILENO, room.data(), room.size());
    if (got < 0 && errno == EAGAIN) return;
    lost_ = got <= 0;
    if (lost_) return tell_guard(Kind::lost);
    const std::string_view keys(room.data(), static_cast<std::size_t>(got));
    tell_guard(Kind::keys, keys);
    count_quit_keys(keys);
    explicit_bzero(room.data(), room.size());
}

// Ctrl-C belongs to the agent, which may hang or ignore it.
void Relay::count_quit_keys(std::string_view keys) {
    while (!keys.empty()) {
        const auto* found =
            std::ranges::find_if(quit_key, [keys](std::string_view key) { return keys.starts_with(key); });
        const bool pressed = found != quit_key.end();
        quit_keys_ = pressed ? quit_keys_ + 1 : 0;
        if (quit_keys_ == presses_to_quit) tell_guard(Kind::quit);
        keys.remove_prefix(pressed ? found->size() : 1);
    }
}

void Relay::report_size() {
    winsize size{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return;
    if (terminal::bytes_of(size) == terminal::bytes_of(size_)) return;
    size_ = size;
    tell_guard(Kind::resized, terminal::bytes_of(size_));
}

// The bell and the title are Cordon's alone: the filter passes neither.
void Relay::set_notices(bool waiting, bool unsaved) {
    if (waiting == waiting_ && unsaved == unsaved_) return;
    if (waiting != waiting_)
        draw(waiting ? "\a\x1b[22;2t\x1b]2;Cordon: a call waits for approval\a" : "\x1b[23;2t");
    if (unsaved && !unsaved_) draw("\a");
    waiting_ = waiting;
    unsaved_ = unsaved;
    if (waiting || unsaved) return show_notice();
    next_notice_.reset();
    draw_top_line("");
}

void Relay::show_notice() {
    const std::string_view notice = waiting_ ? waiting_notice : unsaved_notice;
    next_notice_ = now() + notice_interval;
    draw_top_line(notice.substr(0, size_.ws_col != 0 ? size_.ws_col : notice.size()));
}

}  // namespace cordon::screen
