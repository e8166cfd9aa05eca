// The listening sockets on the sandbox's private loopback, and the connections that they own.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "bridge/loopback/connection.hpp"

namespace cordon::bridge {

class Listener {
public:
    Listener(Gateway& gateway, const std::optional<SinkHostsPlan>& sink_hosts);

    void start();

private:
    void watch(int socket, SinkHosts* sink_hosts);
    void listen(bool on);
    void accept(int socket, SinkHosts* sink_hosts);
    void make_room();

    Shared shared_;
    std::optional<SinkHosts> sink_hosts_;
    std::map<int, Connection> connections_;
    std::list<Poll> polls_;
    Timer retry_;
};

}  // namespace cordon::bridge
