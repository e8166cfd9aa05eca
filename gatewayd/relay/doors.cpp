#include "gatewayd/relay/doors.hpp"

#include <algorithm>
#include <cstdlib>

namespace cordon::relay {

Doors::Door::Door(Doors& all, std::uint8_t index)
    : destination(index),
      listener(slot::first_door + 2 * index),
      dialer(listener + 1),
      listener_poll(listener, [this, &all](int) { all.accept(*this); }),
      dialer_poll(dialer, [this, &all](int) { all.hear_dialer(*this); }) {}

Doors::Doors(std::size_t destinations) : guard_(Fd(slot::guard), [this] { hear_guard(); }) {
    while (doors_.size() < destinations) doors_.emplace_back(*this, static_cast<std::uint8_t>(doors_.size()));
}

void Doors::open() {
    guard_.read(true);
    update();
}

void Doors::accept(Door& door) {
    Fd socket(::accept4(door.listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) return;
    ++door.pending;
    questions_.push_back({&door, std::move(socket)});
    tell_guard({door.destination, dial::Result::connected});
    update();
}

void Doors::hear_guard() {
    while (!guard_.input.view().empty() && !questions_.empty()) {
        const auto verdict = static_cast<Verdict>(guard_.input.view().front());
        guard_.input.consume(1);
        Question question = std::move(questions_.front());
        questions_.pop_front();
        if (verdict == Verdict::allow && dial::ask(question.door->dialer)) {
            question.door->dialing.push_back(std::move(question.socket));
        } else {
            turn_away(*question.door, std::move(question.socket));
        }
    }
    update();
}

void Doors::hear_dialer(Door& door) {
    std::optional<dial::Answer> answer = dial::receive(door.dialer);
    if (!answer || door.dialing.empty()) return;
    Fd socket = std::move(door.dialing.front());
    door.dialing.pop_front();
    if (answer->socket) {
        --door.pending;
        const std::uint64_t number = ++last_splice_;
        splices_.try_emplace(number, std::move(socket), std::move(answer->socket),
                             [this, number] { review(number); });
    } else {
        tell_guard({door.destination, answer->result});
        turn_away(door, std::move(socket));
    }
    update();
}

void Doors::turn_away(Door& door, Fd socket) {
    --door.pending;
    reset_connection(std::move(socket));
}

void Doors::tell_guard(Note note) {
    guard_.write({std::string_view(reinterpret_cast<const char*>(&note), sizeof note)});
}

void Doors::review(std::uint64_t splice) {
    const auto found = splices_.find(splice);
    const bool finished = found->second.finished();
    if (finished) {
        found->second.settle();
        splices_.erase(found);
    }
    if (finished || guard_.ended()) update();
}

void Doors::update() {
    std::size_t open_now = splices_.size();
    for (const Door& door : doors_) open_now += door.pending;
    for (Door& door : doors_) {
        const bool room = open_now < max_open && door.pending < dial::max_pending && !guard_.ended();
        door.listener_poll.want(room ? UV_READABLE : 0);
        door.dialer_poll.want(door.dialing.empty() ? 0 : UV_READABLE);
    }
    // The server has gone before the guard. What it wrote last may still be on its way.
    const auto sent_all = [](const auto& entry) { return entry.second.sent_all(); };
    if (guard_.ended() && std::ranges::all_of(splices_, sent_all)) std::_Exit(0);
}

}  // namespace cordon::relay
