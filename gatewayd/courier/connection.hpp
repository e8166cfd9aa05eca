// A socket from the dialer, under no layer of TLS, one, or two: the proxy's, then the endpoint's.
#pragma once

#include <memory>
#include <vector>

#include "common/sys/loop.hpp"
#include "gatewayd/courier/messages.hpp"
#include "gatewayd/courier/trust.hpp"

namespace cordon::courier {

class Connection {
public:
    enum class Io : std::uint8_t { moved, blocked, ended, failed };

    explicit Connection(Fd socket);

    // Called when a blocked read or write is worth trying again. It may destroy the connection.
    std::function<void()> ready;

    // From now on no byte is sent or read unless the peer has proved that it is `host`.
    [[nodiscard]] bool secure(Trust& trust, const std::string& host);

    Io write(Buffer& unsent);
    Io read(Buffer& input);
    // Waits for whatever has blocked since the last call, and for nothing else.
    void wait();

    // After `failed`.
    [[nodiscard]] End failure() const;

private:
    Io stalled();

    Fd socket_;
    std::unique_ptr<BIO, void (*)(BIO*)> layers_;
    std::vector<SSL*> sessions_;  // Owned by their layers.
    int blocked_on_ = 0;
    bool in_bulk_ = false;  // The last read was a large one.
    bool write_needs_input_ = false;
    bool has_sent_ = false;  // Through the top layer, whose handshake is then over.
    Poll poll_;              // Last, so that it stops before the socket closes.
};

}  // namespace cordon::courier
