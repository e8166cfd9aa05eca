#include "gatewayd/dialer/line.hpp"

namespace cordon::dialer {
namespace {

// An address that has passed to another owner may still accept connections, so age alone is a reason too.
constexpr Millis max_address_age{60'000};

bool same_address(const SocketAddress& one, const SocketAddress& other) {
    return one.size == other.size && std::memcmp(&one.bytes, &other.bytes, one.size) == 0;
}

}  // namespace

Line::Line(const Address& address, Scopes allowed, Fd channel, bool on_demand)
    : host_(address.host),
      channel_(std::move(channel)),
      on_demand_(on_demand),
      resolver_(address, allowed, [this](Resolver::Found found) { take_addresses(std::move(found)); }) {
    poll_.emplace(channel_.get(), [this](int) { hear_client(); });
}

void Line::resolve(const Confined& /*proof*/, std::function<void(int)> resolved) {
    if (on_demand_) return resolved(0);
    resolved_ = std::move(resolved);
    resolver_.look_up();
}

void Line::serve() {
    if (poll_) poll_->want(UV_READABLE);
}

void Line::hear_client() {
    const int heard = receive_byte(channel_.get());
    if (heard == no_byte_yet) return;
    // No byte names an address: a client that says anything else, or asks too much, has lost its channel.
    if (heard != 0 || attempts_.size() + failed_.size() == dial::max_pending) return close();
    if (addresses_.empty()) {
        failed_.push_back(dial::Result::unresolved);
        return resolver_.look_up();
    }
    if (now() - looked_up_ > max_address_age) resolver_.look_up();
    connect(true);
}

void Line::connect(bool may_look_again) {
    const auto attempt = attempts_.emplace(attempts_.end());
    attempt->emplace(addresses_, [this, attempt, may_look_again](dial::Answer answer) {
        attempts_.erase(attempt);
        if (answer.socket || !may_look_again) return reply(answer);
        failed_.push_back(answer.result);
        resolver_.look_up();
    });
}

void Line::take_addresses(Resolver::Found found) {
    looked_up_ = now();
    // The old addresses outlive a lookup that fails: the name server may be all that is down.
    const bool moved =
        found.error == 0 && !std::ranges::is_permutation(found.addresses, addresses_, same_address);
    if (moved) addresses_ = std::move(found.addresses);
    if (resolved_) std::exchange(resolved_, {})(found.error);
    for (const dial::Result result : std::exchange(failed_, {})) {
        if (!channel_) return;
        moved ? connect(false) : reply({found.error != 0 ? dial::Result::unresolved : result});
    }
}

void Line::reply(const dial::Answer& answer) {
    if (!dial::send(channel_.get(), answer)) close();
}

void Line::close() {
    attempts_.clear();
    failed_.clear();
    poll_.reset();
    channel_.reset();
}

}  // namespace cordon::dialer
