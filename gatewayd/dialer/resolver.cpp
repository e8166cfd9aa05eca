#include "gatewayd/dialer/resolver.hpp"

#include <netdb.h>

#include <future>
#include <thread>

namespace cordon::dialer {
namespace {

constexpr std::size_t max_addresses = 16;

Resolver::Found resolve(const Address& address, Scopes allowed) {
    const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    Resolver::Found found;
    found.error = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &wanted, &first);
    if (found.error != 0) return found;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        if (found.addresses.size() == max_addresses) break;
        SocketAddress& copy = found.addresses.emplace_back();
        copy.size = each->ai_addrlen;
        std::memcpy(&copy.bytes, each->ai_addr, copy.size);
        if ((only(scope_of(copy.bytes)) & allowed) == 0) found.addresses.pop_back();
    }
    if (found.addresses.empty()) found.error = Resolver::out_of_scope;
    return found;
}

}  // namespace

Resolver::Resolver(Address address, Scopes allowed, std::function<void(Found)> done)
    : address_(std::move(address)), allowed_(allowed), done_(std::move(done)) {
    uv_sem_init(&wanted_, 0);
    finished_.data = this;
    uv_async_init(uv_default_loop(), &finished_, [](uv_async_t* handle) {
        Resolver& self = *static_cast<Resolver*>(handle->data);
        std::unique_lock lock(self.mutex_);
        Found found = std::move(self.found_);
        lock.unlock();
        self.busy_ = false;
        self.done_(std::move(found));
    });
    // A thread's first steps make system calls that the filter will not allow, so they are waited for.
    std::promise<void> started;
    const std::future<void> running = started.get_future();
    std::thread([this, begun = std::move(started)]() mutable {
        begun.set_value();
        work();
    }).detach();
    running.wait();
}

void Resolver::look_up() {
    if (!std::exchange(busy_, true)) uv_sem_post(&wanted_);
}

void Resolver::work() {
    for (;;) {
        uv_sem_wait(&wanted_);
        Found found = resolve(address_, allowed_);
        const std::lock_guard lock(mutex_);
        found_ = std::move(found);
        uv_async_send(&finished_);
    }
}

}  // namespace cordon::dialer
