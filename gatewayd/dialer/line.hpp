// One channel, and the one host and port that it is bound to.
#pragma once

#include "gatewayd/dialer/attempt.hpp"

namespace cordon::dialer {

class Line {
public:
    Line(const Address& address, Scopes allowed, Fd channel, bool on_demand);

    [[nodiscard]] const std::string& host() const { return host_; }

    // The first lookup. It takes the proof because a name server's answer is untrusted. A line that is
    // `on_demand` reports success, and leaves the lookup to its first request.
    void resolve(const Confined& proof, std::function<void(int error)> resolved);
    void serve();

private:
    void hear_client();
    void connect(bool may_look_again);
    void take_addresses(Resolver::Found found);
    void reply(const dial::Answer& answer);
    void close();

    std::string host_;
    Fd channel_;
    bool on_demand_;
    std::function<void(int)> resolved_;
    std::vector<SocketAddress> addresses_;
    Millis looked_up_{};
    std::list<std::optional<Attempt>> attempts_;
    std::vector<dial::Result> failed_;  // Requests that wait for a new lookup.
    Resolver resolver_;
    std::optional<Poll> poll_;
};

}  // namespace cordon::dialer
