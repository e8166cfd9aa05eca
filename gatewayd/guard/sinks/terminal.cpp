#include "gatewayd/guard/sinks/terminal.hpp"

namespace cordon::gatewayd {

// One piece is under way at a time, so a slow terminal slows the agent and nothing piles up.
class ScreenLink::Showing final : public Sink {
public:
    explicit Showing(ScreenLink& link) : link_(link) {}

    [[nodiscard]] const SinkPlan& plan() const override { return link_.plan_; }
    [[nodiscard]] std::string_view identity() const override { return "terminal"; }
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request,
                                                       const json::Wanted& /*wanted*/) const override {
        return json::Object{{"text", request.body}};
    }

    void dispatch(Ticket ticket) override {
        ticket_ = ticket;
        link_.ticket_ = ticket;
        if (ticket.open({})) link_.send(terminal::Kind::output, {});
    }

    void take(std::string_view piece) override {
        const Ticket& ticket = ticket_.value();
        if (piece.empty()) return ticket.delivered();
        if (ticket.extend(piece)) link_.send(terminal::Kind::output, piece);
    }

    Outcome stop(std::optional<Reason> /*why*/) override { return {}; }

    // The run ends, so the agent is told nothing.
    [[nodiscard]] Response refusal(const Refusal& /*why*/, bool /*in_stream*/) const override { return {}; }

private:
    ScreenLink& link_;
    std::optional<Ticket> ticket_;
};

ScreenLink::ScreenLink(const SinkPlan& planned, std::function<void(Ending)> end)
    : plan_(planned), end_(std::move(end)), screen_(Fd(gatewayd_slot::screen), [this] { receive(); }) {
    screen_.read(true);
}

std::unique_ptr<Sink> ScreenLink::sink() {
    return std::make_unique<Showing>(*this);
}

void ScreenLink::show_waiting(std::size_t calls) {
    send(terminal::Kind::waiting, terminal::bytes_of(static_cast<std::uint32_t>(calls)));
}

void ScreenLink::show_unsaved(bool unsaved) {
    send(terminal::Kind::unsaved, terminal::bytes_of(static_cast<std::uint32_t>(unsaved)));
}

void ScreenLink::close() {
    ticket_.reset();
    send(terminal::Kind::close, {});
}

void ScreenLink::send(terminal::Kind kind, std::string_view body) {
    screen_.write({terminal::encode(kind, body)});
}

// The screen's EOF needs no answer here: the inspector sees its death.
void ScreenLink::receive() {
    Buffer& input = screen_.input;
    while (const auto message = terminal::decode(input.view())) {
        handle(message->kind, input.view().substr(0, message->length()));
        input.consume(message->length());
    }
    if (input.size() > terminal::max_piece) {
        screen_.read(false);
        end_(Ending::helper_lost);
    }
}

void ScreenLink::handle(terminal::Kind kind, std::string_view whole) {
    if (!ticket_) return;
    const Ticket ticket = *ticket_;
    switch (kind) {
        case terminal::Kind::drawn: return ticket.want_piece();
        case terminal::Kind::keys:
        case terminal::Kind::resized: std::ignore = ticket.pass(whole); return;
        case terminal::Kind::quit: return end_(Ending::stopped);
        case terminal::Kind::lost: return end_(Ending::terminal_lost);
        default: return end_(Ending::helper_lost);
    }
}

}  // namespace cordon::gatewayd
