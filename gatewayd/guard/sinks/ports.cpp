#include "gatewayd/guard/sinks/ports.hpp"

namespace cordon::gatewayd {

class PortLinks::Serving final : public Sink {
public:
    Serving(PortLinks& links, std::uint32_t id, std::uint16_t port) : links_(links), id_(id), port_(port) {}

    [[nodiscard]] const SinkPlan& plan() const override { return links_.plan_.sink; }
    [[nodiscard]] std::string_view identity() const override { return "ports"; }
    [[nodiscard]] std::optional<json::Value> arguments(const Request& request,
                                                       const json::Wanted& /*wanted*/) const override {
        return json::Object{{"port", port_}, {"text", request.body}};
    }
    [[nodiscard]] json::Value shown(const Request& /*request*/) const override {
        return json::Object{{"port", port_}};
    }
    [[nodiscard]] std::string detail() const override { return "port " + std::to_string(port_); }

    void dispatch(Ticket ticket) override {
        if (!ticket.open({})) return;
        links_.open_.at(id_).ticket = ticket;
        links_.inner_.send(ports::Kind::open, id_, terminal::bytes_of(port_));
        ticket.want_piece();
    }

    void take(std::string_view piece) override {
        const Ticket ticket = links_.open_.at(id_).ticket.value();
        if (ticket.extend(piece)) links_.outer_.send(ports::Kind::data, id_, piece);
    }

    Outcome stop(std::optional<Reason> /*why*/) override { return {}; }
    [[nodiscard]] Response refusal(const Refusal& /*why*/, bool /*in_stream*/) const override { return {}; }

private:
    PortLinks& links_;
    const std::uint32_t id_;
    const std::uint16_t port_;
};

PortLinks::PortLinks(Guard& guard)
    : guard_(guard),
      plan_(guard.plan.ports.value()),
      outer_(ports::guards_outer_slot, std::bind_front(&PortLinks::hear_outer, this)),
      inner_(ports::guards_inner_slot, std::bind_front(&PortLinks::hear_inner, this)) {}

void PortLinks::close() {
    closed_ = true;
    for (const auto& [id, connection] : std::map(open_)) {
        if (const auto call = connection.call.lock()) call->abort(Reason::interrupted);
    }
}

void PortLinks::open(std::uint32_t id, std::uint16_t port) {
    if (closed_ || std::ranges::count(plan_.forward, port) == 0) return outer_.send(ports::Kind::close, id);
    if (open_.size() == ports::max_open || ++opened_ > ports::max_connections)
        return outer_.send(ports::Kind::close, id, "too many connections");
    const auto call = guard_.open(std::make_unique<Serving>(*this, id, port), {},
                                  [this, id](const Message& message) { hear_call(id, message); });
    open_[id].call = call;
    call->start();
}

void PortLinks::hear_outer(ports::Kind kind, std::uint32_t id, std::string_view body) {
    const auto found = open_.find(id);
    if (found == open_.end()) {
        if (kind == ports::Kind::open) open(id, terminal::value_in<std::uint16_t>(body).value_or(0));
        return;
    }
    const std::optional<Ticket> ticket = found->second.ticket;
    if (!ticket) {
        if (const auto call = found->second.call.lock()) call->abort(Reason::cancelled);
    } else if (kind == ports::Kind::more) {
        ticket->want_piece();
    } else if (kind == ports::Kind::data && std::exchange(found->second.browser_may_send, false)) {
        std::ignore = ticket->pass(body);
    } else {
        ticket->delivered();
    }
}

// Whatever comes out of turn ends its connection, so nothing can pile up here.
void PortLinks::hear_inner(ports::Kind kind, std::uint32_t id, std::string_view body) {
    const auto found = open_.find(id);
    if (found == open_.end()) return;
    const std::optional<Ticket> ticket = found->second.ticket;
    const std::shared_ptr<Call> call = found->second.call.lock();
    if (!ticket || !call || (kind == ports::Kind::data && call->take(body))) return;
    if (kind == ports::Kind::more && !std::exchange(found->second.browser_may_send, true))
        return outer_.send(ports::Kind::more, id);
    ticket->delivered();
}

void PortLinks::hear_call(std::uint32_t id, const Message& message) {
    if (message.kind == wire::Kind::more) inner_.send(ports::Kind::more, id);
    if (message.kind == wire::Kind::chunk) inner_.send(ports::Kind::data, id, message.body);
    if (!message.is_last()) return;
    open_.erase(id);
    inner_.send(ports::Kind::close, id);
    outer_.send(ports::Kind::close, id, message.refused ? info(*message.refused).word : "");
}

}  // namespace cordon::gatewayd
