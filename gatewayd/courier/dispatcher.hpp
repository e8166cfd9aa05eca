// Takes the guard's requests, and finds each a connection: an idle one, or a new one from the dialer.
// A connection carries one request at a time, so closing it cancels just that one.
#pragma once

#include <deque>
#include <list>
#include <map>

#include "gatewayd/courier/exchange.hpp"
#include "gatewayd/courier/keys.hpp"

namespace cordon::courier {

class Dispatcher {
public:
    Dispatcher(Upstream& upstream, Fd guard, int dialer, Fd keeper);

private:
    struct Idle {
        std::unique_ptr<Connection> connection;
        Millis since;
    };

    void hear_guard();
    void obey(const Header& header, std::string_view content);
    void hear_dialer();
    void place_waiting();
    [[nodiscard]] Exchange& next_waiting();
    void retire(std::uint64_t id);
    [[nodiscard]] std::unique_ptr<Connection> take_idle();

    Upstream& upstream_;
    Stream guard_;
    int dialer_;
    Poll dialer_poll_;
    std::optional<Keys> keys_;
    std::size_t asked_ = 0;  // Sockets that the dialer still owes.
    std::map<std::uint64_t, Exchange> exchanges_;
    std::deque<std::uint64_t> waiting_;  // Those without a connection.
    std::list<Idle> idle_;               // The newest last.
};

}  // namespace cordon::courier
