// The listening socket on the sandbox's private loopback, and the connections that it owns.
#pragma once

#include <sys/socket.h>

#include "bridge/loopback/connection.hpp"

namespace cordon::bridge {

class Listener {
public:
    explicit Listener(Gateway& gateway)
        : gateway_(gateway), poll_(bridge_slot::listener, [this](int) { accept(); }) {}

    void start() {
        budget_.total = wire::request_budget(gateway_.terms().frame);
        poll_.want(UV_READABLE);
    }

private:
    using Connections = std::map<int, Connection>;

    void accept() {
        Fd socket(::accept4(bridge_slot::listener, nullptr, nullptr, SOCK_NONBLOCK));
        if (!socket) return;
        const bool surplus = served_.size() >= wire::max_connections;
        Connections& set = surplus ? surplus_ : served_;
        const int key = socket.get();
        set.try_emplace(key, std::move(socket), gateway_, budget_, surplus, [this, &set, key] {
            set.erase(key);
            start();
        });
        // Any more wait in the kernel's bounded queue.
        if (surplus_.size() >= wire::max_connections) poll_.want(0);
    }

    Gateway& gateway_;
    Budget budget_;
    Connections served_, surplus_;
    Poll poll_;
};

}  // namespace cordon::bridge
