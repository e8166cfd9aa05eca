// Connects to the first of a name's addresses that answers. Each gets a head start on the next, so that a
// dead one, such as IPv6 on a network that drops it, costs a moment and not a timeout.
#pragma once

#include <list>

#include "common/protocol/dial.hpp"
#include "gatewayd/dialer/resolver.hpp"

namespace cordon::dialer {

class Attempt {
public:
    // `done` is called once, from the loop. It may destroy the attempt.
    Attempt(std::vector<SocketAddress> addresses, std::function<void(dial::Answer)> done);

private:
    struct Candidate {
        Fd socket;
        std::optional<Poll> poll;
    };

    void try_next();
    void settle(std::list<Candidate>::iterator candidate);
    void note(int error);
    void finish(dial::Answer answer);

    std::vector<SocketAddress> addresses_;
    std::size_t tried_ = 0;
    std::function<void(dial::Answer)> done_;
    std::list<Candidate> candidates_;
    dial::Result failure_ = dial::Result::unreachable;
    Timer next_, overdue_;
};

}  // namespace cordon::dialer
