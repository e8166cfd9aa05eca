#include "bridge/loopback/listener.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace cordon::bridge {
namespace {

// Any more wait in the kernel's queue.
constexpr std::size_t max_open = 512;
// A connection that has been quiet for less may be about to send a request, which closing it would lose.
constexpr Millis least_idle_time{1000};
constexpr Millis retry_interval{100};

}  // namespace

Listener::Listener(Gateway& gateway, const std::optional<SinkHostsPlan>& sink_hosts)
    : shared_{gateway}, retry_([this] { listen(true); }) {
    watch(bridge_slot::listener, nullptr);
    if (!sink_hosts) return;
    SinkHosts& opened = sink_hosts_.emplace(*sink_hosts, gateway);
    for (const int socket : sink_hosts->listeners) watch(socket, &opened);
}

void Listener::watch(int socket, SinkHosts* sink_hosts) {
    polls_.emplace_back(socket, [this, socket, sink_hosts](int) { accept(socket, sink_hosts); });
}

void Listener::start() {
    shared_.room.total = wire::request_budget(shared_.gateway.terms().frame);
    shared_.turns.total = wire::max_connections;
    // However many downloads wait or stall, a model or a tool gets a turn.
    shared_.sink_turns.total = wire::max_connections - 1;
    if (sink_hosts_) sink_hosts_->start();
    listen(true);
}

void Listener::listen(bool on) {
    for (Poll& poll : polls_) poll.want(on ? UV_READABLE : 0);
}

void Listener::accept(int socket, SinkHosts* sink_hosts) {
    if (connections_.size() >= max_open) return make_room();
    Fd accepted(::accept4(socket, nullptr, nullptr, SOCK_NONBLOCK));
    if (!accepted && errno == EMFILE) return make_room();
    if (!accepted) return;
    const int key = accepted.get();
    connections_.try_emplace(key, std::move(accepted), shared_, sink_hosts, [this, key] {
        connections_.erase(key);
        shared_.connections = connections_.size();
        listen(true);
    });
    shared_.connections = connections_.size();
}

// Idle connections are closed only when another needs the place, since that can cross a client's next
// request.
void Listener::make_room() {
    listen(false);
    retry_.start(retry_interval);
    const auto idle_time = [time = now()](const auto& entry) { return entry.second.idle_time(time); };
    const auto idlest = std::ranges::max_element(connections_, {}, idle_time);
    if (idlest != connections_.end() && idle_time(*idlest) >= least_idle_time) idlest->second.close();
}

}  // namespace cordon::bridge
