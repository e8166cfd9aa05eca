#include "gatewayd/relay/relay.hpp"

#include <algorithm>
#include <cstdlib>

namespace cordon::relay {

Relay::Listener::Listener(Relay& all, std::uint8_t index)
    : destination(index),
      socket(slot::first_listener + 2 * index),
      dialer(socket + 1),
      socket_poll(socket, [this, &all](int) { all.accept(*this); }),
      dialer_poll(dialer, [this, &all](int) { all.hear_dialer(*this); }) {}

Relay::Relay(std::size_t destinations) : guard_(Fd(slot::guard), [this] { hear_guard(); }) {
    while (listeners_.size() < destinations)
        listeners_.emplace_back(*this, static_cast<std::uint8_t>(listeners_.size()));
}

void Relay::open() {
    guard_.read(true);
    update();
}

void Relay::accept(Listener& listener) {
    Fd socket(::accept4(listener.socket, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) return;
    ++listener.pending;
    questions_.push_back({&listener, std::move(socket)});
    tell_guard({listener.destination, dial::Result::connected});
    update();
}

void Relay::hear_guard() {
    while (!guard_.input.view().empty() && !questions_.empty()) {
        const auto verdict = static_cast<Verdict>(guard_.input.view().front());
        guard_.input.consume(1);
        Question question = std::move(questions_.front());
        questions_.pop_front();
        if (verdict == Verdict::allow && dial::ask(question.listener->dialer)) {
            question.listener->dialing.push_back(std::move(question.socket));
        } else {
            turn_away(*question.listener, std::move(question.socket));
        }
    }
    update();
}

void Relay::hear_dialer(Listener& listener) {
    std::optional<dial::Answer> answer = dial::receive(listener.dialer);
    if (!answer || listener.dialing.empty()) return;
    Fd socket = std::move(listener.dialing.front());
    listener.dialing.pop_front();
    if (answer->socket) {
        --listener.pending;
        const std::uint64_t number = ++last_splice_;
        splices_.try_emplace(number, std::move(socket), std::move(answer->socket),
                             [this, number] { review(number); });
    } else {
        tell_guard({listener.destination, answer->result});
        turn_away(listener, std::move(socket));
    }
    update();
}

void Relay::turn_away(Listener& listener, Fd socket) {
    --listener.pending;
    reset_connection(std::move(socket));
}

void Relay::tell_guard(Note note) {
    guard_.write({std::string_view(reinterpret_cast<const char*>(&note), sizeof note)});
}

void Relay::review(std::uint64_t splice) {
    const auto found = splices_.find(splice);
    const bool finished = found->second.finished();
    if (finished) {
        found->second.settle();
        splices_.erase(found);
    }
    if (finished || guard_.ended()) update();
}

void Relay::update() {
    std::size_t open_now = splices_.size();
    for (const Listener& listener : listeners_) open_now += listener.pending;
    for (Listener& listener : listeners_) {
        const bool room = open_now < max_open && listener.pending < dial::max_pending && !guard_.ended();
        listener.socket_poll.want(room ? UV_READABLE : 0);
        listener.dialer_poll.want(listener.dialing.empty() ? 0 : UV_READABLE);
    }
    // The server has gone before the guard. What it wrote last may still be on its way.
    const auto sent_all = [](const auto& entry) { return entry.second.sent_all(); };
    if (guard_.ended() && std::ranges::all_of(splices_, sent_all)) std::_Exit(0);
}

}  // namespace cordon::relay
