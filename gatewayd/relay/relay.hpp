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

class Relay {
public:
    explicit Relay(std::size_t destinations);

    void open();

private:
    struct Listener {
        Listener(Relay& all, std::uint8_t index);

        std::uint8_t destination;
        int socket, dialer;
        std::size_t pending = 0;  // Accepted, and not yet spliced or refused.
        std::deque<Fd> dialing;
        Poll socket_poll, dialer_poll;
    };

    struct Question {
        Listener* listener;
        Fd socket;
    };

    void accept(Listener& listener);
    void hear_guard();
    void hear_dialer(Listener& listener);
    static void turn_away(Listener& listener, Fd socket);
    void tell_guard(Note note);
    void review(std::uint64_t splice);
    void update();

    std::list<Listener> listeners_;
    std::deque<Question> questions_;
    std::map<std::uint64_t, Splice> splices_;
    std::uint64_t last_splice_ = 0;
    Stream guard_;
};

}  // namespace cordon::relay
