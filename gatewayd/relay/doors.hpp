// The way of each connection: accepted from the server, allowed by the guard, made by the dialer, then
// spliced.
#pragma once

#include <deque>
#include <list>
#include <map>

#include "common/protocol/relay.hpp"
#include "gatewayd/relay/splice.hpp"

namespace cordon::relay {

// More wait in the listeners' queues. This keeps the relay within 1,024 descriptors and 32 MiB.
inline constexpr std::size_t max_open = 256;

class Doors {
public:
    explicit Doors(std::size_t destinations);

    void open();

private:
    struct Door {
        Door(Doors& all, std::uint8_t index);

        std::uint8_t destination;
        int listener, dialer;
        std::size_t pending = 0;  // Accepted, and not yet spliced or refused.
        std::deque<Fd> dialing;
        Poll listener_poll, dialer_poll;
    };

    struct Question {
        Door* door;
        Fd socket;
    };

    void accept(Door& door);
    void hear_guard();
    void hear_dialer(Door& door);
    static void turn_away(Door& door, Fd socket);
    void tell_guard(Note note);
    void review(std::uint64_t splice);
    void update();

    std::list<Door> doors_;
    std::deque<Question> questions_;
    std::map<std::uint64_t, Splice> splices_;
    std::uint64_t last_splice_ = 0;
    Stream guard_;
};

}  // namespace cordon::relay
