#include "gatewayd/ports/pump.hpp"

#include <utility>

namespace cordon::ports {

Pump::Pump(Fd socket, Link& link, std::uint32_t id, std::function<void()> done)
    : link_(link), id_(id), done_(std::move(done)), socket_(std::move(socket), [this] { advance(); }) {
    socket_.read(true);
}

void Pump::hear(Kind kind, std::string_view body) {
    if (closing_) return;
    if (kind == Kind::more) may_send_ = true;
    if (kind == Kind::data) {
        deliver(body);
        owes_more_ = true;
    }
    if (kind == Kind::close) {
        explain(body);
        closing_ = true;
    }
    advance();
}

void Pump::close() {
    if (!std::exchange(closing_, true)) tell(Kind::close);
}

void Pump::advance() {
    Buffer& input = socket_.input;
    const bool has_piece = !closing_ && !input.empty() && prepare(input);
    if (has_piece && std::exchange(may_send_, false)) {
        const std::string_view piece = input.view().substr(0, max_piece);
        tell(Kind::data, piece);
        input.consume(piece.size());
    }
    if (socket_.ended() && (!has_piece || input.empty())) close();
    if (!closing_ && socket_.backlog() == 0 && std::exchange(owes_more_, false)) tell(Kind::more);
    socket_.read(!closing_ && input.size() < max_piece);
    if (closing_ && socket_.backlog() == 0 && done_) defer(std::exchange(done_, nullptr));
}

}  // namespace cordon::ports
