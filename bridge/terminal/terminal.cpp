#include "bridge/terminal/terminal.hpp"

#include <sys/ioctl.h>

#include "bridge/heartbeat.hpp"
#include "common/protocol/terminal.hpp"

namespace cordon::bridge {
namespace {

// An agent that reads nothing must not stop the screen from reading, or the operator could not quit.
constexpr std::size_t max_unread_keys = 16 << 20;

}  // namespace

Terminal::Terminal(Gateway& gateway)
    : gateway_(gateway),
      master_(Fd(bridge_slot::agent_in), [this] { advance(); }),
      sandbox_(Fd(bridge_slot::agent_out), [this] { advance(); }) {}

void Terminal::start() {
    call_ =
        gateway_.request(wire::Kind::outflow, std::to_underlying(wire::Outflow::terminal), {},
                         [this](const wire::Header& header, std::string_view body) { hear(header, body); });
    sandbox_.read(true);
    advance();
}

void Terminal::hear(const wire::Header& header, std::string_view body) {
    if (header.kind == wire::Kind::reply) end_run(Ending::agent_exited);
    if (header.kind == wire::Kind::chunk) return obey(body);
    if (header.kind == wire::Kind::more) piece_wanted_ = true;
    advance();
}

void Terminal::obey(std::string_view chunk) {
    const auto message = terminal::decode(chunk);
    if (!message) return;
    if (message->kind == terminal::Kind::keys) {
        if (master_.backlog() < max_unread_keys) master_.write({message->body});
    } else if (const auto size = terminal::value_in<winsize>(message->body)) {
        ::ioctl(master_.fd(), TIOCSWINSZ, &*size);
    }
}

void Terminal::advance() {
    sandbox_.input.clear();
    Buffer& output = master_.input;
    // With the sandbox gone, nothing is still on its way, even if the terminal was never opened.
    if (sandbox_.ended() && output.empty()) master_.read_now();
    if (piece_wanted_ && (!output.empty() || sandbox_.ended())) {
        piece_wanted_ = false;
        const std::string_view piece = output.view().substr(0, terminal::max_piece);
        gateway_.send_piece(call_, piece);  // An empty one is the last.
        output.consume(piece.size());
    }
    master_.read(output.size() < terminal::max_piece);
}

}  // namespace cordon::bridge
