// Looks up one name on a thread of its own, so that a slow answer holds up no other.
#pragma once

#include <sys/socket.h>

#include <mutex>
#include <vector>

#include "common/http/scope.hpp"
#include "common/sys/loop.hpp"
#include "common/text/url.hpp"

namespace cordon::dialer {

struct SocketAddress {
    sockaddr_storage bytes{};
    socklen_t size = 0;
};

// Lives as long as the process, since a lookup cannot be interrupted.
class Resolver {
public:
    static constexpr int out_of_scope =
        1;  // The name has addresses, but none in the scopes that are allowed.

    struct Found {
        int error = 0;  // From getaddrinfo, or `out_of_scope`.
        std::vector<SocketAddress> addresses;
    };

    // Starts the thread, which does nothing until it is asked. `done` is called from the loop.
    Resolver(Address address, Scopes allowed, std::function<void(Found)> done);

    // Does nothing while a lookup is under way.
    void look_up();

private:
    [[noreturn]] void work();

    const Address address_;
    const Scopes allowed_;
    std::function<void(Found)> done_;
    bool busy_ = false;
    uv_sem_t wanted_{};
    std::mutex mutex_;
    Found found_;
    uv_async_t finished_{};
};

}  // namespace cordon::dialer
